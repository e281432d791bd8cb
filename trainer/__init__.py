"""Improves a model's self-knowledge, and hands the result to knowsvc as a release.

The public surface is the `knowsvc-train` command. Every module is internal.
"""
