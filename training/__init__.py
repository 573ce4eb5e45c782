"""Trains the built-in engine's classifier on `examples/`. Run it with `make train`.

It needs PyTorch, which the desk itself does not, and writes `agent/language/weights.npz`.
"""
