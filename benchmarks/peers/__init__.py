"""knowsvc beside other libraries that score the confidence of an answer."""
