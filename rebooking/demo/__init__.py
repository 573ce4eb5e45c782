"""The demo: a real storm, made-up people, and one-click sign-in. Only `demo` loads any of it."""
