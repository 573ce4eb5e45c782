"""Whether this installation may go live, found by running the checks."""
