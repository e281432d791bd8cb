"""The `knowsvc-train` command."""
