"""What a reply says. Nothing here looks at the records, or decides whether it is true.

Every pattern is bounded or anchored, so that reading takes time in step with the length.
"""
