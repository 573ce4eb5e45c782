"""The assistant. It reads, holds seats, makes offers and stores a draft, and has no door.

`runtime` runs a turn by asking an engine what to do. An engine is `builtin` or a language model
(`llm`), and can see and act only through `tools`. `language` reads a passenger's words, and
`prompts` holds what a model is told. `releases` and `evaluation` decide which version of the
assistant answers passengers.
"""
