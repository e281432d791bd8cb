"""A server's calibration of its own model, behind its live traffic."""
