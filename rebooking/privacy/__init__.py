"""Erasing and exporting passengers' personal data, and the legal holds that prevent erasure."""
