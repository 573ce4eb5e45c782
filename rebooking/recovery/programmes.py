"""The two programmes that HiGHS solves: one that may split parties, and one that may not.

Both have a row for each group of interchangeable parties and for each pool of seats, and a column
for each route of each group. A column's value is what it saves against staying unplaced.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from rebooking.recovery.problem import Party, Placement, Pool, Route, Seats, room, score

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Relaxation:
    bound: float
    """No placement of whole parties costs less."""
    shares: list[tuple[list[Party], list[tuple[Route, float]]]]
    """For each group of parties, how many of its passengers take each route."""


def split_parties(parties: Sequence[Party], seats: Seats) -> Relaxation:
    """The linear programme. It knows nothing of legal priority."""
    groups = _grouped(parties, lambda party: (party.menu, party.weight))
    model = _Model(groups, seats, by_law=0, whole=False)
    unplaced = score(parties, {}).cost
    if not model.columns:
        return Relaxation(unplaced, [])
    result = optimize.linprog(-model.savings, A_ub=model.matrix, b_ub=model.limits)
    if not result.success:
        raise ArithmeticError(f"The solver failed: {result.message}")
    shares = defaultdict(list)
    for at in np.flatnonzero(result.x > _ROUNDING):
        group, route = model.columns[at]
        shares[group].append((route, float(result.x[at]) + _ROUNDING))
    return Relaxation(unplaced + result.fun, [(groups[at], each) for at, each in shares.items()])


def whole_parties(
    parties: Sequence[Party], seats: Seats, *, by_law: float, seconds: float
) -> tuple[Placement | None, bool]:
    """The integer programme's best answer in the time, if any, and whether none is better.

    It saves the parties with legal priority at least `by_law`.
    """
    groups = _grouped(parties, lambda party: (party.menu, party.weight, party.by_law, party.size))
    model = _Model(groups, seats, by_law, whole=True)
    if not model.columns:
        return {}, True
    result = optimize.milp(
        -model.savings,
        constraints=optimize.LinearConstraint(model.matrix, ub=model.limits),
        integrality=1,
        options={"time_limit": seconds, "mip_rel_gap": 0},
    )
    if result.x is None:
        return None, False
    placement, waiting = {}, [iter(group) for group in groups]
    for (group, route), count in zip(model.columns, np.rint(result.x), strict=True):
        for _ in range(int(count)):
            placement[next(waiting[group])] = route
    return placement, bool(result.success)


def saved_by_law(parties: Sequence[Party], placement: Placement) -> float:
    return sum(
        party.size * _saving(party, placement[party])
        for party in parties
        if party.by_law and party in placement
    )


class _Model:
    """A column counts passengers or, if `whole`, parties."""

    def __init__(
        self, groups: list[list[Party]], seats: Seats, by_law: float, *, whole: bool
    ) -> None:
        self.columns: list[tuple[int, Route]] = []
        limits: list[float] = [
            len(group) if whole else sum(party.size for party in group) for group in groups
        ]
        law_row = len(limits)
        limits.append(-by_law * (1 - 1e-12) + _ROUNDING)
        rows: dict[Pool, int] = {}
        savings: list[float] = []
        cells: list[tuple[int, int, float]] = []
        for at, group in enumerate(groups):
            smallest = min(party.size for party in group)
            unit = smallest if whole else 1
            for route in group[0].menu.routes:
                if room(route, seats) < smallest:
                    continue
                column = len(self.columns)
                self.columns.append((at, route))
                savings.append(unit * _saving(group[0], route))
                cells.append((at, column, 1))
                if by_law and group[0].by_law:
                    cells.append((law_row, column, -savings[-1]))
                for pool in route.pools:
                    cells.append((rows.setdefault(pool, law_row + 1 + len(rows)), column, unit))
        self.savings = np.array(savings)
        self.limits = np.array([*limits, *(seats[pool] for pool in rows)])
        table = np.array(cells).reshape(-1, 3)
        places = table[:, :2].astype(np.int32).T
        shape = len(self.limits), len(self.columns)
        self.matrix = sparse.csc_array((table[:, 2], tuple(places)), shape=shape)


def _saving(party: Party, route: Route) -> float:
    return party.weight * (party.menu.unplaced - route.cost)


def _grouped(parties: Sequence[Party], by: Callable[[Party], Hashable]) -> list[list[Party]]:
    groups = defaultdict(list)
    for party in parties:
        groups[by(party)].append(party)
    return list(groups.values())
