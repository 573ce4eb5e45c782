"""One trace for each conversation, read back from its events and steps."""
