"""When a passenger wants to travel, read from their own words.

`days` and `hours` know the ways to name a time, `marks` finds them in a message, `mentions`
decides which are wished for, and `wish` turns them into a window.
"""

from agent.builtin.timing.wish import Wish, read_wish

__all__ = ["Wish", "read_wish"]
