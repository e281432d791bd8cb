"""Engines: what turns a chat request into tokens and their logprobs."""
