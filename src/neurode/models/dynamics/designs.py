"""The designs that NARX chooses among. What the user names holds for all of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from neurode.data.signals import Signals
from neurode.errors import InputError
from neurode.models.dynamics.smoothing import LEVEL, REVERSION, TREND, Section, seasonal
from neurode.models.dynamics.structure import find_delays, find_pace, find_seasons
from neurode.models.dynamics.training import Design, Taps

EDGES = 0, 1, 2, 4, 7, 12, 20, 32  # of the ranges of lags that a design with a long memory averages
SERIES_EDGES = 0, 1, 2, 3, 4, 6, 9, 12, 16, 21, 27, 35, 45, 58, 74, 94, 118, 146
EARLY = 10  # rows before the dead time at which a long memory begins, in case that was overestimated
CAUTION = 4.0  # the prior of the smoother that is nearest to the naive forecast, which others must clearly beat
FEATURES = 48  # about the most, over all signals
WEIGHTS = 400  # about the most in a network whose size is chosen
MAX_WEIGHTS = 3_000
SPARE_ROWS = 7  # that a design needs beyond its lags


@dataclass(frozen=True)
class Wishes:
    """What the user has named. None is "choose for me"."""

    output_lags: tuple[int, ...] | None = None
    input_lags: tuple[int, ...] | None = None  # counted from the dead time
    dead_times: tuple[int, ...] | None = None
    units: int | None = None
    seasons: tuple[int, ...] | None = None
    trend: bool | None = None
    log: bool | None = None
    budget: int = MAX_WEIGHTS  # the most weights in one network

    @property
    def reach(self) -> int:
        """The least that any design looks back."""
        smoother = sum(self.seasons or ()) + bool(self.trend or self.seasons)
        inputs = max(self.dead_times or (0,)) + max(self.input_lags or (0,))
        return max(1, smoother, inputs, *(self.output_lags or ()))


def single(lags: range | tuple[int, ...] | list[int], start: int = 0) -> Taps:
    return tuple(range(start + lag, start + lag + 1) for lag in sorted(set(lags)))


def averaged(edges: tuple[int, ...], start: int) -> Taps:
    return tuple(range(start + low, start + high) for low, high in pairwise(edges))


@dataclass(frozen=True)
class Portfolio:
    wishes: Wishes
    data: Signals

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        if self.wishes.seasons is not None:
            return self.wishes.seasons
        return () if self.wishes.output_lags is not None else find_seasons(self.data, self.delays)

    @cached_property
    def filled(self) -> Signals:
        return self.data.refilled(min(self.seasons, default=0))

    @cached_property
    def delays(self) -> list[int]:
        if self.wishes.dead_times is not None:
            return list(self.wishes.dead_times)
        return find_delays(self.data) if self.wishes.input_lags is None else [0] * self.data.inputs

    @cached_property
    def pace(self) -> int:
        return find_pace(self.data)

    @cached_property
    def designs(self) -> dict[str, Design]:
        """By name, the plainest first. A name means the same on any part of the data."""
        plain = self._for_plants() if self.data.inputs else self._for_series()
        options = [*self._smoothed()]
        if not self.wishes.trend:
            options += [*self._with_seasonal_lags(), *(() if self.wishes.seasons else plain)]
        longest = min(self.data.usual_length // 3, max(self.data.excitation, max(self.delays, default=0) + 2))
        room = min(max(longest, self.wishes.reach + 1, sum(self.seasons) + 2), np.diff(self.data.edges).max() - 2)
        designs: dict[str, Design] = {}
        for option in options:
            design = self._as_wished(option)
            fresh = all(replace(other, name=design.name) != design for other in designs.values())
            fits = self._weights(design) <= self.wishes.budget
            if fresh and fits and design.name not in designs and design.reach <= room:
                designs[design.name] = design
        return designs

    def _weights(self, design: Design) -> int:
        features, outputs = sum(map(len, design.taps)), self.data.outputs
        return (features + 1) * (design.units + outputs) + design.units * outputs

    def _as_wished(self, design: Design) -> Design:
        """Cut down to a workable size, and then overruled by what the user has named."""
        wishes, outputs = self.wishes, self.data.outputs
        own, others = (
            [taps[: max(FEATURES // 2 // len(part), 1)] for taps in part]
            for part in (design.taps[:outputs], design.taps[outputs:])
        )
        if wishes.output_lags is not None:
            own = [single(wishes.output_lags)] * outputs
        if wishes.input_lags is not None:
            others = [single(wishes.input_lags, delay) for delay in self.delays]
        features = sum(map(len, own + others))
        usual = max(WEIGHTS // (features + 1 + outputs), 2)
        affordable = max((wishes.budget - (features + 1) * outputs) // (features + 1 + outputs), 1)
        units = min(design.units, usual, affordable) if wishes.units is None else wishes.units
        if (weights := self._weights(replace(design, taps=(*own, *others), units=units))) > MAX_WEIGHTS:
            raise InputError(
                f"{features:,} delayed values and {units} hidden units make {weights:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Use fewer signals, lags or units."
            )
        kind = f"{units} tanh units" if units else "linear"
        memory = design.name if design.sections or wishes.output_lags is None else "the lags named"
        if memory != design.name and self.data.inputs and wishes.input_lags is None:
            memory += f", inputs as for {design.name}"
        log = bool(design.log or wishes.log)
        name = f"{kind}, {memory}, on logarithms" if log else f"{kind}, {memory}"
        return replace(
            design,
            name=name,
            taps=(*own, *others),
            units=units,
            log=log,
            integrates=design.integrates and wishes.output_lags is None,
        )

    def _design(
        self, name: str, own: Taps, inputs: int | tuple[int, ...] = 2, units: int = 0, early: int = 0
    ) -> Design:
        """`inputs` is a number of lags, or their edges. They begin `early` rows before an inferred dead time."""
        starts = [
            max(delay - early, min(delay, 1)) if self.wishes.dead_times is None else delay for delay in self.delays
        ]
        taps = [
            single(range(inputs), start) if isinstance(inputs, int) else averaged(inputs, start) for start in starts
        ]
        return Design(name, (own,) * self.data.outputs + tuple(taps), units)

    def _logs(self, design: Design) -> Iterator[Design]:
        """The design and, where the outputs are positive and vary by a good factor, the same on their logarithms."""
        yield design
        low, high = self.data.y.min(axis=0), self.data.y.max(axis=0)
        if self.wishes.log is None and self.wishes.output_lags is None and (low > 0).all() and (high > 1.3 * low).any():
            yield replace(design, log=True)

    def _smoothed(self) -> Iterator[Design]:
        wishes, seasons = self.wishes, seasonal(self.seasons)
        forms: list[tuple[str, tuple[Section, ...], bool]] = []
        if wishes.trend or (wishes.trend is None and wishes.output_lags is None):
            if seasons:
                forms.append(("level and season", (LEVEL, *seasons), False))
            if not wishes.seasons:
                forms += [("level and drift", (LEVEL,), True), ("level", (LEVEL,), False)]
            if not seasons and not self.data.inputs:
                forms.append(("damped trend", (LEVEL, TREND), False))
        if seasons and not wishes.trend:
            drifts = wishes.trend is None
            forms.append(("season and drift" if drifts else "season", (REVERSION, *seasons), drifts))
        for name, sections, drifts in forms:
            lags = (1, 2, 3, *self.seasons) if len(sections) > 1 and self.data.usual_length > 300 else (1,)
            design = replace(self._design(f"smoothed {name}", single(lags)), sections=sections, drifts=drifts)
            if not (drifts or TREND in sections or self.data.inputs):
                design = replace(design, prior=CAUTION)
            yield from self._logs(design) if seasons or not self.data.inputs else [design]

    def _with_and_without_units(self, design: Design) -> Iterator[Design]:
        yield from self._logs(design)
        if len(self.data) >= 60:
            yield replace(design, units=4 if len(self.data) < 400 else 8)

    def _with_seasonal_lags(self) -> Iterator[Design]:
        if self.seasons and self.wishes.output_lags is None:
            back = [season + shift for season in self.seasons for shift in (0, 1)]
            taps = [single([1, 2, *back])] * self.data.outputs + [single([0, 1, *back], each) for each in self.delays]
            yield from self._with_and_without_units(Design("seasonal lags", tuple(taps)))

    def _for_series(self) -> Iterator[Design]:
        rows = self.data.usual_length
        long = averaged(tuple(edge for edge in SERIES_EDGES if edge <= max(rows // 12, 4)), 1)
        memories = {"2 lags": single((1, 2)), "long memory": long}
        if len(long) > 10:
            memories["medium memory"] = long[:9]
        yield self._design("1 lag", single((1,)))
        for name, own in memories.items():
            yield from self._with_and_without_units(self._design(name, own))
        if len(self.data) >= 60:  # where small errors grow as fast as in a chaotic map, far steps only mislead
            yield replace(self._design("3 lags, one step ahead", single((1, 2, 3)), units=6), horizon=1)
        if len(self.data) >= 1000:
            yield self._design("medium memory", long[:9], units=16)

    def _paced(self, order: int, units: int) -> Design:
        """So many values of each signal. Where the inputs are oversampled, each value is a mean over a few rows."""
        pace, name = self.pace if units else 1, f"order {order}"
        if pace == 1:
            return self._design(name, single(range(1, order + 1)), order, units)
        own = (0, *range(1, order * pace, pace))
        others = tuple(range(0, (order + 2) * pace, pace))
        return self._design(name, averaged(own, 1), others, units, early=2 * pace)

    def _for_plants(self) -> Iterator[Design]:
        recent = single((1, 2, 3, 4))
        for units in (0, 6) if len(self.data) >= 60 else (0,):
            yield from (self._paced(order, units) for order in (1, 2, 3, 4))
            yield self._design("long input memory", recent, EDGES[:7], units, early=2 * self.pace - 2)
            yield self._design("long memory", averaged(EDGES[:7], 1), EDGES, units, early=EARLY)
            yield self._design("coarse memory", averaged((0, 1, 6), 1), (0, 6, 12, 18), units, early=EARLY)
            if self.wishes.trend is None:
                yield replace(self._design("integrating", recent, 4, units), integrates=True)
        # With strong disturbances, one-step errors make the better use of few rows.
        for order in (2, 5) if self.wishes.units is None else ():
            design = self._design(f"order {order}, one step ahead", single(range(1, order + 1)), order + 1, early=2)
            yield replace(design, horizon=1)
        if len(self.data) >= 400:
            yield self._paced(3, 14)
            yield self._design("long input memory", recent[:3], EDGES[:7], 10, early=EARLY)
