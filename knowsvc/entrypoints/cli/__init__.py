"""The `knowsvc` command."""
