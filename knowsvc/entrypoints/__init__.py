"""The ways in: the HTTP API and the commands."""
