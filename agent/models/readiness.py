"""What people have put their names to before going live."""
