"""Choosing among designs on the end of the data, and training the committee.

1. Scouts: each design is trained on the first part of the data, which alone decides its scaling, season and lags.
2. Each design gets a share by its scouts' closed-loop error on the rest.
3. More members than there are seats are trained on all the data. Those that fit best and stray least stay.
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurode.data.signals import Runs, Signals
from neurode.engine.cache import clock
from neurode.engine.cpu import Array
from neurode.engine.threads import Team
from neurode.models.dynamics.designs import SPARE_ROWS, Portfolio, Wishes
from neurode.models.dynamics.judging import evidence, judging_runs, misfit, runs_away, straying
from neurode.models.dynamics.predictor import Predictor, consensus
from neurode.models.dynamics.training import Design, Trainer
from neurode.training.control import Control
from neurode.training.member import CUT_SHORT

HELD_OUT = 0.25
FEWEST_TO_CHOOSE = 20  # rows
LONGEST_HORIZON = 1_000
SEATS = 12
LINEAR_SEATS = 2  # for a plant, whose linear models are much alike
LEAST_SHARE = 0.1  # of the largest

Trained = dict[Design, list[Predictor]]


class ScoutAnswers(NamedTuple):
    """What the chosen designs' scouts answered on rows that they had not seen."""

    runs: Runs
    answers: Array


class Choice(NamedTuple):
    shares: dict[str, float]  # by the designs' names, the largest first
    why: str
    scouts: dict[str, list[Predictor]]
    held_out: ScoutAnswers | None = None


@dataclass(frozen=True)
class Built:
    members: list[Predictor]
    shares: Array
    choice: str
    held_out: ScoutAnswers | None


def default_horizon(portfolio: Portfolio) -> int:
    """A plant is judged by a long free run, and a series by a forecast of at least a season."""
    rows = portfolio.data.usual_length
    if portfolio.data.inputs and not portfolio.seasons:
        return min(rows, LONGEST_HORIZON)
    return max(min(max(rows // 50, 8), 40, max(rows // 4, 1)), *portfolio.seasons[:1], 1)


@dataclass(frozen=True)
class Builder:
    whole: Portfolio
    horizon: int | None
    seats: int
    max_iter: int | None
    seed: int
    control: Control
    team: Team

    def build(self) -> Built:
        choice, trainer = self._choose(), self._trainer(self.whole, self.control)
        shares = {self.whole.designs[name]: share for name, share in choice.shares.items()}
        seats = _apportion(shares, self.seats)
        candidates = {design: count + max(count // 2, 2) for design, count in seats.items()}
        trained = self._train(trainer, candidates, stream=1)
        if self.control.reason():  # what time did not allow for, the scouts stand in for
            trained = {
                design: members
                for design in seats
                if (members := _finished(trained.get(design, [])) or choice.scouts.get(design.name))
            } or trained
        seated = _seat(trained, seats, trainer)
        totals = np.array([shares[design] for design in seated]) / sum(shares[design] for design in seated)
        counts = [len(members) for members in seated.values()]
        parts = "; ".join(f"{design.name} ({total:.0%})" for design, total in zip(seated, totals, strict=True))
        counted = "One network" if sum(counts) == 1 else f"A committee of {sum(counts)} networks"
        members = [member for members in seated.values() for member in members]
        return Built(members, np.repeat(totals / counts, counts), f"{counted}: {parts}. {choice.why}", choice.held_out)

    def _trainer(self, portfolio: Portfolio, control: Control) -> Trainer:
        return Trainer(portfolio.filled, self.horizon or default_horizon(portfolio), control, self.max_iter)

    def _train(self, trainer: Trainer, counts: dict[Design, int], stream: int) -> Trained:
        """So many members of each design, if time allows, but one of a linear design, which has nothing random."""
        jobs = [
            (design, int(np.random.SeedSequence(self.seed, spawn_key=(stream, at, turn)).generate_state(1)[0]))
            for turn in range(max(counts.values()))
            for at, (design, count) in enumerate(counts.items())
            if turn < (count if design.units else 1)
        ]

        def work(job: tuple[Design, int]) -> Predictor | None:
            return trainer.train(*job) if job is jobs[0] or not trainer.control.reason() else None

        trainer.control.expect(len(jobs) * (2 - stream))
        trained: Trained = {}
        for job, member in zip(jobs, self.team.map(work, jobs), strict=True):
            if member and (job is jobs[0] or _finished([member])):
                trained.setdefault(job[0], []).append(member)
        return trained

    def _choose(self) -> Choice:
        whole, data = self.whole, self.whole.data
        early = Portfolio(whole.wishes, data.between(0, len(data) - round(HELD_OUT * len(data))))
        if _can_scout(early, whole):
            control = copy(self.control)
            control.deadline = (clock() + control.deadline) / 2
            trainer = self._trainer(early, control)
            seen = data.refilled(min(early.seasons, default=0))
            designs = [design for name, design in early.designs.items() if name in whole.designs]
            reach = max((design.reach for design in designs), default=1)
            runs = judging_runs(seen, reach, trainer.horizon, first=len(early.data))
            if designs and data.known[runs.rows].any(axis=0).all():
                scouts = self._train(trainer, dict.fromkeys(designs, 3 if data.inputs else 2), stream=0)
                return self._share_out(scouts, trainer, seen, runs)
        plainest = next(iter(whole.designs.values()))
        alike = [name for name, each in whole.designs.items() if len(each.sections) == len(plainest.sections)]
        names = [name for name in alike if whole.designs[name].units == plainest.units][:4]
        if data.inputs and not whole.seasons:
            names = [name for name, each in whole.designs.items() if not each.sections][:2] or names
        return Choice(dict.fromkeys(names, 1 / len(names)), "Too few rows could be held out to choose on.", {})

    def _share_out(self, scouts: Trained, trainer: Trainer, data: Signals, runs: Runs) -> Choice:
        """A plant's networks err singly and are right together, so they are weighed against linear ones as a whole."""
        designs, seen = list(scouts), trainer.data
        own_runs = judging_runs(seen, max(design.reach for design in designs), trainer.horizon)

        def judge(design: Design) -> tuple[Array, bool, float]:
            steady = [member for member in scouts[design] if not runs_away(member, design, seen)]
            answers = np.array([member.ahead(data, runs) for member in steady or scouts[design]])
            fit = float(np.median([misfit(member, seen, own_runs) for member in scouts[design]]))
            return consensus(answers, np.ones(len(answers))), bool(steady), fit

        answers, steady, fits = map(np.array, zip(*self.team.map(judge, designs), strict=True))
        hidden = np.array([design.units > 0 and data.inputs > 0 for design in designs])
        shares = np.zeros(len(designs))
        steady |= not steady.any()
        families = [np.flatnonzero(marks & steady) for marks in (~hidden, hidden) if steady[marks].any()]
        for family in families:
            shares[family] = evidence(answers[family], data, runs) * [designs[at].prior for at in family]
        together = np.array([consensus(answers[family], shares[family]) for family in families])
        for family, share in zip(families, evidence(together, data, runs), strict=True):
            # A short stretch says little about a slow plant, so the fit to the training rows has a say too.
            own = shares[family] * share / fits[family] ** 0.75
            most = LINEAR_SEATS if data.inputs and len(families) > 1 and not hidden[family[0]] else len(own)
            kept = own * (np.argsort(np.argsort(-own, kind="stable")) < most)
            shares[family] = kept * own.sum() / (kept.sum() or 1)
        order = np.argsort(-shares, kind="stable")[: min((shares >= LEAST_SHARE * shares.max()).sum(), self.seats)]
        why = (
            f"Of {len(designs)} designs, {'these' if len(order) > 1 else 'this'} had the least error up to "
            f"{runs.steps.max() + 1:,} steps ahead on the last {len(data) - len(seen):,} rows."
        )
        return Choice(
            {designs[at].name: float(shares[at]) for at in order},
            why if len(designs) > 1 else "It is as named.",
            {design.name: members for design, members in scouts.items()},
            ScoutAnswers(runs, consensus(answers[order], shares[order])),
        )


def _finished(members: list[Predictor]) -> list[Predictor]:
    return [member for member in members if member.history.stop_reason not in CUT_SHORT]


def _can_scout(early: Portfolio, whole: Portfolio) -> bool:
    """Whether the first part is long enough to train on, and to show a season that the whole has."""
    if len(whole.data) < FEWEST_TO_CHOOSE or shortage(early.data, whole.wishes):
        return False
    return bool(early.seasons) or early.data.usual_length >= 4 * min(whole.seasons, default=0)


def shortage(data: Signals, wishes: Wishes) -> bool:
    """Whether too few measured rows lie beyond the lags."""
    usable = data.known[data.whole(wishes.reach).rows].sum(axis=0).min()
    return bool(usable < SPARE_ROWS or np.diff(data.edges).max() < wishes.reach + 3)


def _apportion(shares: dict[Design, float], count: int) -> dict[Design, int]:
    """A seat for each design, and the others for those with hidden units that are furthest below their share."""
    seats = dict.fromkeys(list(shares)[:count], 1)
    hidden, total = [design for design in seats if design.units], sum(shares.values())
    while hidden and sum(seats.values()) < count:
        design = max(hidden, key=lambda design: shares[design] / (2 * seats[design] + 1))
        if seats[design] >= count * shares[design] / total:
            break
        seats[design] += 1
    return seats


def _seat(trained: Trained, seats: dict[Design, int], trainer: Trainer) -> Trained:
    data = trainer.data
    steady = {design: [each for each in own if not runs_away(each, design, data)] for design, own in trained.items()}
    trained = {design: own for design, own in steady.items() if own} or trained
    everyone = [member for members in trained.values() for member in members]
    runs = judging_runs(data, max(member.reach for member in everyone), trainer.horizon)
    faults = straying(everyone, data, trainer.horizon) + [misfit(member, data, runs) for member in everyone]
    return {
        design: sorted(own, key=lambda member: faults[everyone.index(member)])[: seats[design]]
        for design, own in trained.items()
    }
