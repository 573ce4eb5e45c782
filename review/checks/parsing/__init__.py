"""Reads what a reply says. Nothing here looks at the records, or decides whether it is true.

Every pattern is bounded or anchored, so parsing takes time in proportion to the text's length.
"""
