"""Question sets, grading, metrics and the report."""
