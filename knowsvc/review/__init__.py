"""Verdicts on record, the queue for people, and the labels that come of it."""
