"""The gate that a release must pass: cases, played in a world of their own."""
