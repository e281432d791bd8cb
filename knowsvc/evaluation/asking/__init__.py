"""Put questions to a model, or replay a recording of its answers, and make a graded row of each."""
