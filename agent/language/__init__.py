"""Reads a passenger's English: what they want, when, where and how much.

Nothing here knows about tools, engines or turns. The parsers take text and return plain values,
using the lexicon that they share with the reply checks (`review.checks.parsing.lexicon`). Only
`retrieval` (articles) and `loading` (a circuit breaker) use the database.
"""
