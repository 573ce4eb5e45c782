"""What the desk keeps for the passenger's side."""
