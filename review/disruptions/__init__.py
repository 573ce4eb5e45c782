"""The storm board, and launching a plan for everyone at once."""

# MERGED: Telling passengers of their rights, and acting on those that are automatic.
