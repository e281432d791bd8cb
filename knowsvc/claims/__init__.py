"""The parts of a reply, and which of them claim something."""
