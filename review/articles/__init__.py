"""The knowledge base: the airline's policy articles, which the assistant quotes to passengers."""
