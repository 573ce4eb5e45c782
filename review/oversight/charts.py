"""The geometry of the dashboard's charts. Positions are percentages, so they fit any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

Wording = Callable[[float | None], str]


@dataclass(frozen=True)
class Dot:
    x: str
    y: str
    says: str


@dataclass(frozen=True)
class Line:
    name: str
    path: str
    """Broken wherever there is no figure."""
    dots: list[Dot]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    ticks: list[str]
    """From the top of the axis down."""
    first: str
    last: str
    target_y: str
    rows: list[tuple[str, list[str]]]
    """The same figures for a table, latest first. Empty if there is nothing to draw."""


@dataclass(frozen=True)
class Bar:
    label: str
    count: str
    width: str
    key: str


def over_time(
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    say: Wording,
    *,
    is_share: bool = False,
    target: float | None = None,
) -> Chart:
    figures = [value for values in series.values() for value in values if value is not None]
    low, high = _axis([*figures, *([target] if target else [])], is_share=is_share)

    def y_of(value: float) -> str:
        return f"{100 * (high - value) / (high - low):.1f}"

    def dot(index: int, value: float | None) -> Dot | None:
        if value is None:
            return None
        x = 100 * (index + 0.5) / len(labels)
        return Dot(f"{x:.1f}", y_of(value), f"{labels[index]}: {say(value)}")

    return Chart(
        lines=[
            _line(name, [dot(*each) for each in enumerate(values)])
            for name, values in series.items()
        ],
        ticks=[say(high), say((high + low) / 2), say(low)],
        first=labels[0],
        last=labels[-1],
        target_y=y_of(target) if target else "",
        rows=[
            (label, [say(value) for value in values])
            for label, *values in reversed(list(zip(labels, *series.values(), strict=True)))
            if any(value is not None for value in values)
        ],
    )


def bars(
    counts: Mapping[str, int], labels: Mapping[str, object], *, in_order: bool = False
) -> list[Bar]:
    """Largest first, or in the order of the labels. A key with no label speaks for itself."""
    most = max(counts.values(), default=0)
    if not most:
        return []
    keys = list(labels) if in_order else sorted(counts, key=lambda key: (-counts[key], key))
    return [
        Bar(
            label=str(labels.get(key) or key.replace("_", " ").capitalize()),
            count=f"{counts.get(key, 0):,}",
            width=f"{100 * counts.get(key, 0) / most:.1f}",
            key=key,
        )
        for key in keys
    ]


def _line(name: str, dots: list[Dot | None]) -> Line:
    runs = (run for is_drawn, run in groupby(dots, key=bool) if is_drawn)
    path = "".join("M" + " ".join(f"{dot.x},{dot.y}" for dot in run if dot) for run in runs)
    return Line(name, path, [dot for dot in dots if dot])


def _axis(figures: list[float], *, is_share: bool) -> tuple[float, float]:
    """A share is drawn down from 100%, and anything else up from nothing to a round number."""
    if is_share:
        return min(math.floor(min(figures, default=0) * 10) / 10, 0.9), 1
    most = max(figures, default=0) or 1
    power = 10.0 ** math.floor(math.log10(most))
    return 0, next(step * power for step in (2, 4, 6, 8, 10) if step * power >= most)
