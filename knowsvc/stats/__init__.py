"""The figures of self-knowledge and their intervals, from plain arrays."""
