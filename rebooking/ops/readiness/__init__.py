"""Whether this installation may go live: the checks, sign-off, drills and the set-up list."""
