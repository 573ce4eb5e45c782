"""Plans for a whole storm, and their launches."""
