"""Choosing among recipes on held-out rows, and building the committee of the chosen ones.

1. Scouts: each recipe trains one network per fold. Those far behind after a fold drop out.
2. Blend: each recipe gets the share that makes the scouts' joint answer best on the rows that they held out.
3. Refit: new members are trained on all rows, in proportion to the shares.

The scouts' held-out answers also calibrate probabilities and intervals.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from neurode.data.rows import Rows
from neurode.engine.cache import clock
from neurode.engine.cpu import Array
from neurode.network.losses import Loss
from neurode.training.calibration import Trial
from neurode.training.committee import Committee, Order, Recipe, Session, trained
from neurode.training.member import Member

FAR_BEHIND = 3.0  # standard errors by which a recipe must trail the best to drop out,
SLACK = 1.2  # beyond this factor on its error, since a somewhat worse recipe may still improve a blend
LEAST_SHARE = 0.08
RESAMPLES = 24
SCOUT_WEIGHT = 0.5  # of a scout in the final committee, against a member that has seen all rows
SCOUTING_TIME = 0.5  # the share of a time limit for the first fold

Fold = tuple[Rows, Rows]


@dataclass
class _Entrant:
    recipe: Recipe
    number: int
    scouts: list[Member]  # one per fold
    errors: Array  # held-out rows by outputs, folds one after another


class Search:
    def __init__(self, session: Session, recipes: list[Recipe], stop_early: bool) -> None:
        self._session, self._stop_early = session, stop_early
        self._entrants = [
            _Entrant(recipe, number, [], np.zeros((0, recipe.network.outputs))) for number, recipe in enumerate(recipes)
        ]
        self._held: list[Rows] = []
        self._tried, self._scout_seconds = len(recipes), 0.0
        self._shares = np.ones(1)

    def scout(self, folds: list[Fold], mix: bool) -> None:
        """Try the recipes and set their shares. Without `mix`, the best takes all."""
        session, control = self._session, self._session.control
        for number, (kept, held) in enumerate(folds):
            if number and (
                control.reason() or 3 * self._scout_seconds * len(self._entrants) > control.deadline - clock()
            ):
                break
            started = clock()
            watched = (
                held if self._stop_early or not number else None
            )  # the first fold's curves are the model's history
            orders = [
                Order(each.recipe, (0, each.number, number), kept, watched, not self._stop_early)
                for each in self._entrants
            ]
            scouts = session.train(orders, SCOUTING_TIME)
            if number and control.reason():
                break
            self._scout_seconds = (clock() - started) / len(scouts)
            begun = [id(scout) for scout in trained(scouts)]
            self._entrants, scouts = (
                [each for each, scout in zip(side, scouts, strict=True) if id(scout) in begun]
                for side in (self._entrants, scouts)
            )
            self._held.append(held)
            for entrant, scout in zip(self._entrants, scouts, strict=True):
                entrant.scouts.append(scout)
                entrant.errors = np.vstack([entrant.errors, Committee.even([scout]).on(held) - held.wanted()])
            self._drop_laggards()
        self._share_out(mix)

    def _row_weights(self) -> Array:
        weights = np.concatenate([rows.row_weights() for rows in self._held])
        return weights / weights.mean()

    def _residuals(self) -> Array:
        """Entrants by rows by outputs, such that their squares sum to the loss that the choice is made by."""
        errors = np.stack([entrant.errors for entrant in self._entrants])
        if Loss.of(self._entrants[0].recipe.settings.loss).name in {"absolute", "huber", "arctan"}:
            sizes = abs(errors).mean(axis=0)  # outliers, which the user's loss plays down, must not make the choice
            errors = errors / np.sqrt(sizes + np.median(sizes) + 1e-12)
        return errors * np.sqrt(self._row_weights())[:, None]

    def _drop_laggards(self) -> None:
        losses = (self._residuals() ** 2).sum(axis=2)
        gaps = losses - SLACK * losses[losses.mean(axis=1).argmin()]
        behind = gaps.mean(axis=1) > FAR_BEHIND * gaps.std(axis=1) / np.sqrt(gaps.shape[1])
        if gaps.shape[1] >= 30:
            self._entrants = [entrant for entrant, out in zip(self._entrants, behind, strict=True) if not out]

    def _share_out(self, mix: bool) -> None:
        residuals = self._residuals()
        shares = (
            _blend(residuals, self._session.seed)
            if mix
            else np.eye(len(residuals))[(residuals**2).sum(axis=(1, 2)).argmin()]
        )
        order = [at for at in np.argsort(-shares, kind="stable") if shares[at] >= min(LEAST_SHARE, shares.max())]
        self._entrants, self._shares = [self._entrants[at] for at in order], shares[order] / shares[order].sum()

    @property
    def trials(self) -> list[Trial]:
        """For each fold, the blend of its scouts and the rows that they held out."""
        return [
            (Committee([each.scouts[fold] for each in self._entrants], self._shares.tolist()), held)
            for fold, held in enumerate(self._held)
        ]

    def refit(self, rows: Rows, count: int, exact: bool) -> Committee:
        """Train `count` members on `rows`. Unless the count is `exact`, the first fold's scouts join them."""
        session, control = self._session, self._session.control
        if not exact:
            count = int(min(count, (control.deadline - clock()) / (1.5 * self._scout_seconds + 1e-9)))
        seats = _apportion(self._shares, count if not control.reason() else 0)
        orders = [Order(self._longer(self._entrants[at]), (1, seat), rows) for seat, at in enumerate(seats)]
        refitted = session.train(orders) if orders else []
        cut_short = {"interrupted", "callback", ""}
        finished = [
            (at, member)
            for at, member in zip(seats, refitted, strict=True)
            if member.history.stop_reason not in cut_short
        ]
        if exact and finished:
            return Committee.even([member for _, member in finished])
        members, shares = [], []
        for at, (entrant, share) in enumerate(
            zip(self._entrants[: count if exact else None], self._shares, strict=False)
        ):
            own = [member for seat, member in finished if seat == at]
            scouts = entrant.scouts[: 1 if own else None] if not exact else entrant.scouts[:1]
            weights = np.array([SCOUT_WEIGHT] * len(scouts) + [1] * len(own))
            members += scouts + own
            shares += list(share * weights / weights.sum())
        return Committee(members, (np.array(shares) / sum(shares)).tolist())

    def _longer(self, entrant: _Entrant) -> Recipe:
        """The recipe for all rows: as long as the scout's best if that stopped early, and longer if it was still gaining."""
        recipe, history = entrant.recipe, entrant.scouts[0].history
        if self._stop_early:
            epochs = max(int(np.median([scout.history.best_epoch for scout in entrant.scouts])), 1)
        else:
            gaining = np.argmin(history.held_out or [0]) >= 0.85 * history.epochs
            epochs = recipe.longest if gaining and recipe.longest else recipe.settings.max_iter
        return replace(recipe, settings=replace(recipe.settings, max_iter=epochs))

    def describe(self) -> str:
        rows = sum(map(len, self._held))
        parts = [f"{each.recipe.name} ({share:.0%})" for each, share in zip(self._entrants, self._shares, strict=True)]
        chosen = self._entrants[0].recipe.name if len(parts) == 1 else "; ".join(parts)
        return f"{chosen}. Of {self._tried} designs tried, this {'mix ' * (len(parts) > 1)}had the least error on {rows:,} rows set aside for choosing."


def _blend(residuals: Array, seed: int) -> Array:
    """Shares that minimise the squared error of the mix, averaged over resamples of the rows to steady them."""
    products = np.einsum("irk,jrk->rij", residuals, residuals)
    random, total = np.random.default_rng(seed), np.zeros(len(residuals))
    for _ in range(RESAMPLES):
        gram = np.einsum("r,rij->ij", random.exponential(size=len(products)), products)
        root = np.linalg.cholesky(
            gram / (gram.diagonal().min() + 1e-300)
            + np.diag(1e-6 + 1e-6 * gram.diagonal() / (gram.diagonal().min() + 1e-300))
        ).T
        # Least |root·s|² with Σs = 1 and s ≥ 0 is, up to scale, least |root·s|² + (Σs − 1)².
        shares = optimize.nnls(np.vstack([root, np.ones(len(root))]), np.eye(len(root) + 1)[-1])[0]
        total += shares / shares.sum()
    return total / RESAMPLES


def _apportion(shares: Array, count: int) -> list[int]:
    """Give out `count` seats, each to whoever is furthest below their share."""
    held, seats = np.zeros(len(shares)), []
    for _ in range(count):
        seats.append(int((shares / (2 * held + 1)).argmax()))
        held[seats[-1]] += 1
    return seats
