"""The knowledge base: what the airline tells passengers about its policy."""
