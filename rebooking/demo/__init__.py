"""The demo: a real storm's flights, made-up people, and one-click sign-in. Only `demo` loads it."""
