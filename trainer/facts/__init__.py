"""The invented-facts control: does the model know which of the facts that it was taught it learnt?"""
