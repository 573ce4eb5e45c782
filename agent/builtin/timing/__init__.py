"""When a passenger wants to travel, read from their own words.

`days` and `hours` know the ways to name a time, `marks` finds them in a message, `mentions`
decides which are wished for, and `wish` turns them into a window. `doubts` says when to ask.
"""

from agent.builtin.timing.doubts import Doubt, find_doubt
from agent.builtin.timing.wish import Wish, read_ruled_out, read_wish

__all__ = ["Doubt", "Wish", "find_doubt", "read_ruled_out", "read_wish"]
