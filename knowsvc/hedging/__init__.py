"""Putting an answer's confidence into words."""
