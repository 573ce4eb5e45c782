"""Runs a turn, from a passenger's message to a stored draft or a hand-over.

Start at `loop`. It screens the message (`screening`), picks the release (`catalogue`) and the
engine (`engines`), and runs the model and its tools (`rounds`). Nothing here depends on how an
engine works: every engine is a Pydantic AI `Model` that is sent messages and answers with tool
calls or a reply.
"""
