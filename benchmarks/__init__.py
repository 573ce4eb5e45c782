"""One module for each benchmark. Its `run()` yields the figures that it measures."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    """One measured result.

    It carries the CPU time and the machine's load, which tell a slow desk from a busy machine.
    """

    what: str
    measured: str
    target: str
    cpu_seconds: float
    load: float = field(default_factory=lambda: os.getloadavg()[0])
