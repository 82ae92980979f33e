"""Building a model's committee: by a search among recipes, or directly from one."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurode.data.rows import Rows
from neurode.data.splits import Deck, fingerprints, identical_rows
from neurode.engine.cpu import Array
from neurode.errors import InputError
from neurode.models.checks import is_auto
from neurode.models.layered.designs import LARGE, SMALL
from neurode.models.layered.fitted import Fitted, digest
from neurode.models.layered.parameters import Parameters
from neurode.models.layered.planner import Planner
from neurode.training.calibration import Trial, best_sharpness
from neurode.training.committee import Committee, Order, Recipe, Session, train_all, trained
from neurode.training.intervals import Intervals
from neurode.training.loop import Job
from neurode.training.search import Fold, Search

FEWEST_TO_CHOOSE = 10  # distinct rows
FEWEST_TO_STOP_EARLY = 300  # rows; a tenth of fewer is too noisy to stop by
MOST_BITS = 12  # of a truth table
MOST_HELD_OUT = 20_000
ENOUGH_HELD_OUT = 1_000  # more folds are added until about this many rows have been held out
WORK_PER_SECOND = 3e10  # rows times weights on one core; only used to fit a search into `max_time`


@dataclass
class Built:
    committee: Committee
    choice: str
    intervals: Intervals | None = None
    judged_on: int = 0


def calibration(trials: list[Trial], regression: bool, seed: int, threads: int) -> tuple[float, Intervals | None]:
    """A classifier's sharpness, or a regressor's intervals."""
    if regression:
        return 1.0, Intervals.fit(trials, seed, threads)
    network = trials[0][0].members[0].network
    adjustable = (
        network.layers[-1].activation.name in {"softmax", "logistic"}
        and not network.architecture.split(network.frozen)[-1].any()
    )
    return best_sharpness(trials) if adjustable else 1.0, None


@dataclass
class Builder:
    planner: Planner
    session: Session
    rows: Rows
    groups: Array | None  # for every row of the table
    validation: Rows | None  # the user's own
    regression: bool

    @property
    def parameters(self) -> Parameters:
        return self.planner.parameters

    @cached_property
    def deck(self) -> Deck:
        rows = self.rows
        if self.groups is None:
            groups = identical_rows(fingerprints(rows.inputs)[rows.index], rows.targets[rows.index])
        else:
            groups = self.groups[rows.index]
        return Deck.deal(groups, rows.targets[rows.index, 0] if rows.classes else None, self.session.seed)

    def _folds(self, usual_share: float, most: int) -> list[Fold]:
        if self.validation is not None:
            return [(self.rows, self.validation)]
        share = self.parameters.validation_fraction
        share = min(usual_share, MOST_HELD_OUT / len(self.rows)) if is_auto(share) else float(share)
        if not share or self.deck.groups < 2:
            cause = "there is only 1 sample, distinct row or group" if share else "validation_fraction is 0"
            raise InputError(f"No rows can be held out for early stopping, as {cause}. Set early_stopping=False.")
        count = int(
            max(min(most, 1 / share + 1e-9, self.deck.groups, round(ENOUGH_HELD_OUT / share / len(self.rows))), 1)
        )
        return [
            (self.rows.take(kept), self.rows.take(held))
            for kept, held in (self.deck.split(share, fold) for fold in range(count))
        ]

    def held_out(self, solver: str) -> Fold | None:
        """The split for training one recipe directly, if any."""
        stopping = False if self.planner.streaming else self.parameters.early_stopping
        if self.validation is None and is_auto(stopping):
            wanted = solver != "bayes" and self.parameters.goal is None and self.parameters.validation_fraction != 0
            stopping = (
                wanted
                and len(self.rows) >= FEWEST_TO_STOP_EARLY
                and self.deck.groups >= 10 * FEWEST_TO_CHOOSE / (1 if self.groups is None else 50)
            )
        return self._folds(0.1, 1)[0] if stopping or self.validation is not None else None

    def build(self) -> Built:
        recipes = self.planner.recipes
        if len(recipes) == 1:
            return self._directly(recipes[0])
        if self.validation is None and (
            self.deck.groups < (FEWEST_TO_CHOOSE if self.groups is None else 2)
            or self.parameters.validation_fraction == 0
        ):
            return self._by_heart("Too few rows are distinct to hold any out, so the table was learned whole.")
        if self.validation is None and _is_truth_table(self.rows):
            return self._by_heart("The table lists every possible input once, so it was learned whole.")
        return self._by_search(recipes)

    def _count(self, usual: int) -> int:
        return (
            (1 if self.planner.shape.named else usual)
            if is_auto(self.parameters.n_networks)
            else int(self.parameters.n_networks)
        )

    def _train(self, session: Session, recipe: Recipe, count: int, fold: Fold | None, stage: int = 1) -> Committee:
        kept, held = fold or (self.rows, None)
        orders = [
            Order(recipe, (stage, seat), kept, held, keep_latest=bool(held) and not self.parameters.early_stopping)
            for seat in range(count)
        ]
        return Committee.even(trained(session.train(orders)))

    def _directly(self, recipe: Recipe) -> Built:
        count, fold = self._count(1), self.held_out(recipe.settings.solver)
        self.session.control.expect(count * (1 + self.session.restarts))
        committee = self._train(self.session, recipe, count, fold)
        built = Built(
            committee,
            f"{_counted(committee)}, {recipe.network}, trained by {recipe.name}.",
            judged_on=(fold[1] if fold else self.rows).checksum(),
        )
        if fold:
            return self.calibrated(built, [(committee, fold[1])])
        wanted = (
            self.regression
            and is_auto(self.parameters.early_stopping)
            and self.parameters.goal is None
            and self.parameters.validation_fraction != 0
        )
        if (
            wanted
            and not self.planner.open_ended
            and self.deck.groups >= 2 * FEWEST_TO_CHOOSE
            and not self.session.control.reason()
        ):
            # Every row was trained on, so the errors for intervals come from twins that each leave some rows out.
            quiet = replace(self.session, control=self.session.control.quiet(), restarts=0)
            folds = self._folds(0.2, 3)
            twins = quiet.train([Order(recipe, (2, number), kept) for number, (kept, _) in enumerate(folds)])
            if not quiet.control.reason():
                return self.calibrated(
                    built, [(Committee.even([twin]), held) for twin, (_, held) in zip(twins, folds, strict=True)]
                )
        return built

    def _by_heart(self, why: str) -> Built:
        recipe, count = self.planner.exact(), self._count(4)
        session = replace(self.session, restarts=max(self.session.restarts, 3 if count == 1 else 0))
        session.control.expect(count * (1 + session.restarts))
        committee = self._train(session, recipe, count, None)
        return Built(committee, f"{_counted(committee)}: {recipe.name}. {why}")

    def _by_search(self, recipes: list[Recipe]) -> Built:
        rows, control = len(self.rows), self.session.control
        folds = self._folds(0.2 if rows < LARGE else 0.1, 5 if rows < 400 else 3)
        count, exact = (
            self._count(6 if rows < SMALL else 4),
            self.planner.shape.named or not is_auto(self.parameters.n_networks),
        )
        if self.parameters.max_time:
            costs = np.cumsum([rows * recipe.network.weights.size * recipe.settings.max_iter for recipe in recipes])
            recipes = recipes[
                : max((costs <= self.parameters.max_time * self.session.threads * WORK_PER_SECOND).sum(), 2)
            ]
        control.expect((len(recipes) * len(folds) + count) * (1 + self.session.restarts))
        search = Search(self.session, recipes, stop_early=not is_auto(self.parameters.early_stopping))
        search.scout(folds, mix=count > 1)
        sharpness, intervals = self._calibration(search.trials)
        control.expect(count * (1 + self.session.restarts))
        committee = search.refit(self.rows, count, exact)
        committee.sharpen(sharpness)
        return Built(committee, f"{_counted(committee)}: {search.describe()}", intervals)

    def go_on(self, before: Fitted) -> Built:
        """Train the members of an earlier fit further. Each keeps its solver, unless another is named."""
        planner, committee = self.planner, deepcopy(before.committee)
        planner.check_same_layers(committee.members[0].network)
        edited = [digest(member.network) not in before.digests for member in committee.members]
        committee.sharpen(1.0)
        named = self.parameters.solver if self.parameters.solver != "auto" else None
        solvers = [named or member.solver or "adam" for member in committee.members]
        solvers = [solver if solver in {"sgd", "adam"} or not planner.streaming else "adam" for solver in solvers]
        kept, held = self.held_out(solvers[0]) or (self.rows, None)
        built, jobs = Built(committee, before.choice, judged_on=(held or kept).checksum()), []
        for member, solver, was_edited in zip(committee.members, solvers, edited, strict=True):
            if was_edited or (solver, planner.dtype(solver)) != (member.solver, member.network.dtype):
                member.network = member.network.copy(planner.dtype(solver))
                member.restart_from_best()
            elif built.judged_on != before.judged_on or planner.streaming:
                member.forget_best()
            jobs.append(
                Job(
                    member,
                    planner.settings(solver, member.network),
                    kept,
                    held,
                    self.session.units,
                    not self.parameters.early_stopping and held is not None,
                )
            )
        self.session.control.expect(len(jobs))
        train_all(jobs, self.session.control, self.session.threads)
        # Rows that are held out only now may have been trained on before, and would make the model look too good.
        unseen = held and (self.validation is not None or built.judged_on == before.judged_on)
        return self.calibrated(built, [(committee, held)]) if held and unseen else built

    def _calibration(self, trials: list[Trial]) -> tuple[float, Intervals | None]:
        return calibration(trials, self.regression, self.session.seed, self.session.threads)

    def calibrated(self, built: Built, trials: list[Trial]) -> Built:
        sharpness, intervals = self._calibration(trials)
        built.committee.sharpen(sharpness)
        return replace(built, intervals=intervals)


def _is_truth_table(rows: Rows) -> bool:
    """Whether the rows give one class, or one of two values, for every combination of some two-valued inputs.

    No new row can then differ from all of them, so there is nothing that holding rows out could measure.
    """
    width = rows.inputs.shape[1]
    if width > MOST_BITS or len(rows) < 2**width:
        return False
    sample = next(rows.dense_blocks(1 << 18))
    columns = [*sample.T, *(() if rows.classes else rows.targets[rows.index].T)]
    return (
        all(len(np.unique(column)) == 2 for column in columns)
        and len(np.unique(sample, axis=0)) == rows.distinct == 2**width
    )


def _counted(committee: Committee) -> str:
    return "One network" if len(committee.members) == 1 else f"A committee of {len(committee.members)} networks"
