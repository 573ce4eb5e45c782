"""The assistant. It reads, holds seats, makes offers and stores a draft, and has no door.

`loop` is one turn from end to end. `manifest` is all that a model can do, and `boundary` all that
it can see. `releases`, `evaluation` and `readiness` decide which assistant meets passengers.
"""
