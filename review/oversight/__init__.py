"""How much is reviewed, and the signals that earn it."""
