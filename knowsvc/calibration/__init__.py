"""From signals to a probability: heads, their fitting, the risk bound and the store."""
