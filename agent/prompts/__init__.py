"""What a model is told: the shipped spec, system prompt and skills, and the tags in its replies."""
