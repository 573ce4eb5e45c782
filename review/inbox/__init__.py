"""Staff's work on conversations that are with people."""
