"""Telling passengers of their rights, and acting on those that are automatic."""
