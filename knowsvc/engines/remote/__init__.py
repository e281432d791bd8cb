"""The engine in front of an OpenAI-compatible server that is already running."""
