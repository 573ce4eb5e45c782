"""Erasing what passengers said, and holding what must be kept."""
