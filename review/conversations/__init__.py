"""A booking's conversation: adding and reading messages, and moving it to and from staff."""
