"""Measure a model: read questions, ask them, grade the replies, calibrate on them, and report."""
