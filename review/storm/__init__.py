"""The storm board, and launching a plan for everyone at once."""
