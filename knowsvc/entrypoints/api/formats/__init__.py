"""The Responses and Messages APIs. Each turns its body into a chat request, and encodes the pipeline's events."""
