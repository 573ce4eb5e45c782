"""Background work on many rows in one transaction."""

import logging
from collections.abc import Callable
from typing import TypeVar

from rebooking.core import bulk, work

logger = logging.getLogger(__name__)

Item = TypeVar("Item")


def each(items: list[Item], action: Callable[[list[Item]], None], *, size: int) -> None:
    """The action is atomic. A batch that fails is tried row by row, so one stalls no other."""
    for batch in bulk.batches(items, size):
        try:
            action(batch)
        except Exception:
            logger.exception("A batch failed, so each of its rows is tried alone.")
            work.each(([item] for item in batch), action)
