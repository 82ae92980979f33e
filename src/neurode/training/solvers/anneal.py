"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983). It needs no gradient."""

import math

import numpy as np

from neurode.engine.cpu import Array
from neurode.training.solvers.base import Solver

PROPOSALS = 100  # in an epoch
CYCLE = 50  # epochs from hot to cold, after which it is heated again
HOT, COLD = 0.1, 0.0005  # the share by which a typical accepted change may worsen the loss


class Anneal(Solver):
    """Changes a few weights at random, and accepts a loss that is worse by Δ with probability exp(−Δ / temperature)."""

    epochs, patience, descends = 300, 150, True

    def begin(self) -> None:
        self._walker = self.problem.state("walker", self.weights)
        self._reach = self.problem.state("reach", 0.5)
        self._movable = np.flatnonzero(self.problem.free)

    def epoch(self) -> Array:
        problem, walker, random = self.problem, self._walker, self.problem.random()
        heat = HOT * (COLD / HOT) ** (problem.member.history.epochs % CYCLE / (CYCLE - 1))
        best, cost, accepted = problem.cost(self.weights), problem.cost(walker), 0
        for _ in range(PROPOSALS):
            problem.watch.check_stop()
            trial = walker.copy()
            moved = random.choice(self._movable, random.geometric(0.4))
            trial[moved] += self._reach * random.standard_t(3, len(moved))
            trial_cost = problem.cost(trial)
            if trial_cost <= cost - heat * abs(cost) * math.log(1 - random.random()):
                walker[...], cost, accepted = trial, trial_cost, accepted + 1
                if cost < best:
                    self.weights[...], best = trial, cost
        self._reach[...] = np.clip(self._reach * math.exp(accepted / PROPOSALS - 0.35), 1e-4, 1)
        return problem.losses(self.weights)
