"""Runs a turn, from a passenger's message to a stored draft or a hand-over.

Start at `loop`. It screens the message (`screening`) and picks the release (`catalogue`). It then
runs a language model and its tools (`rounds`), or the built-in engine (`builtin_turn`).
"""
