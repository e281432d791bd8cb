"""One request, from its start to its last event."""
