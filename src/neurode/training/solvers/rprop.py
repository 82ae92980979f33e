"""Resilient backpropagation, as iRprop⁻ (Riedmiller and Braun, 1993; Igel and Hüsken, 2000)."""

import numpy as np

from neurode.engine.cpu import Array
from neurode.engine.formulas import Value
from neurode.engine.tape import Tape
from neurode.training.solvers.base import Solver

GROW, SHRINK = 1.2, 0.5
SMALLEST, LARGEST = 1e-8, 1.0


def _step(
    w: Value, size: Value, before: Value, gradient: Value, ridge: Value, free: Value
) -> tuple[Value, Value, Value]:
    gradient = (gradient + ridge * w) * free
    sign = np.where(gradient > 0, 1, np.where(gradient < 0, -1, gradient))
    agreement = sign * before
    size = np.where(agreement > 0, size * GROW, np.where(agreement < 0, size * SHRINK, size))
    size = np.minimum(np.maximum(size, SMALLEST), LARGEST)
    sign = np.where(agreement < 0, 0, sign)
    return w - sign * size, size, sign


class Rprop(Solver):
    """Each weight has its own step size, which grows while its gradient keeps its sign and shrinks when that flips."""

    epochs, patience = 1000, 100

    def begin(self) -> None:
        problem, self._tape = self.problem, Tape(self.weights.dtype)
        sizes = problem.state("sizes", np.full_like(self.weights, self.settings.rate))
        signs = problem.state("signs", np.zeros_like(self.weights))
        self._gradient = self._tape.array(problem.sums(self.weights)[1])
        moving = self.weights, sizes, signs
        self._tape.apply(
            _step, moving, *moving, self._gradient, self._tape.array(problem.ridge), self._tape.array(problem.free)
        )

    def epoch(self) -> Array:
        self._tape.replay()
        losses, self._gradient[...] = self.problem.sums(self.weights)
        return losses / self.problem.rows.total_weight
