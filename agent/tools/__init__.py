"""The tools: all that an engine can see of a booking, and all that it can do.

`manifest` lists them, and is the only way to call one. Every engine gets the same tools.
"""
