"""Planning new flights for everyone whom a storm has stranded, and offering them in bulk."""
