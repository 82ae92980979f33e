"""Training a network on the error of its own free run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurode.data.rows import Rows
from neurode.data.signals import Runs
from neurode.engine.cpu import Array, aligned_zeros, lanes, round_up
from neurode.engine.loops import sensitivities
from neurode.engine.tape import Tape
from neurode.engine.threads import Team
from neurode.network.closed_loop import ClosedLoop
from neurode.network.network import Network
from neurode.training.control import Control
from neurode.training.member import Member
from neurode.training.problem import Problem
from neurode.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Wiring:
    """The linear maps round a network in training: ``outputs = taps @ carried + gains·network(taps @ basis)``.

    Neighbouring taps are nearly equal, so a penalty on their weights would say little. Between these maps the network
    sees levels and changes of about unit size. They are folded into its weights before it runs.
    """

    lags: Array
    columns: Array
    basis: Array  # (taps, features)
    carried: Array  # (taps, outputs)
    gains: Array
    limits: Array

    def closed(self, network: Network) -> ClosedLoop:
        loop = ClosedLoop(Network(network.layers, len(self.lags), random_state=0), self.lags, self.columns, self.limits)
        self.fold(network.architecture.split(network.weights), loop)
        return loop

    def fold(self, matrices: list[Array], loop: ClosedLoop) -> None:
        taps, features = self.basis.shape
        folded = loop.network.architecture.split(loop.network.weights)
        for matrix, into in zip(matrices, folded, strict=True):
            into[:taps] = np.einsum("tf,fu->tu", self.basis, matrix[:features])
            into[taps:] = matrix[features:]
        folded[-1] *= self.gains
        folded[-1][:taps] += self.carried


def correlation_time(errors: Array, runs: Runs) -> float:
    """For how many steps errors stay alike, taking them as a first-order autoregression."""
    follows = runs.steps[1:] > 0
    now, before = errors[1:][follows], errors[:-1][follows]
    alike = np.clip(2 * (now * before).sum() / ((now**2 + before**2).sum() + 1e-300), 0, 0.99)
    return float(min((1 + alike) / (1 - alike), runs.steps.max() + 1))


class FreeRun(Problem):
    """The squared error along `runs` through a table. Each error is multiplied by its `emphasis`: 0 for a gap."""

    feeds_back = True

    def __init__(
        self,
        member: Member,
        settings: Settings,
        wiring: Wiring,
        table: Array,
        emphasis: Array,
        runs: Runs,
        control: Control,
    ) -> None:
        outputs = emphasis.shape[1]
        super().__init__(member, settings, Rows(table, table[:, :outputs], None, runs.rows), Team(), control)
        self._wiring, self._runs, self._loop = wiring, runs, wiring.closed(member.network)
        self._wanted, self._emphasis = table[runs.rows, :outputs], emphasis
        self._lines = self._loop.scratch(len(runs))
        self._ran = np.full(len(self.weights), np.nan)
        self._features = aligned_zeros((len(runs), self.architecture.inputs + 1), np.float64)
        self._jacobian = aligned_zeros((self._wanted.size, round_up(len(self.weights), lanes(np.float64))), np.float64)
        self._square = aligned_zeros((self._jacobian.shape[1],) * 2, np.float64)
        self._features[:, -1], self._even = 1, bool((emphasis == 1).all())

    def errors(self, weights: Array) -> Array:
        self.watch.check_stop()
        self._wiring.fold(self.architecture.split(weights), self._loop)
        self._outputs = self._loop.run(self.rows.inputs, self._runs, self._lines)
        return (self._outputs - self._wanted) * self._emphasis

    def losses(self, weights: Array) -> Array:
        return 0.5 * (self.errors(weights) ** 2).mean(axis=0)

    def sums(self, weights: Array) -> tuple[Array, Array]:
        errors, loop, (low, high) = self.errors(weights), self._loop, self._wiring.limits
        self._featuring.replay()
        steps = (
            ((self._outputs > low) & (self._outputs < high)).view(np.uint8),
            errors.shape[1],
            self._lines,
            self._lines.shape[1],
        )
        features = self._features, self._features.shape[1], self._wiring.gains
        network = self._runs.steps, loop.lags, loop.columns, len(loop.lags), loop.network.weights, loop.units
        sensitivities(self._jacobian, self._jacobian.shape[1], *steps, *features, *network, len(errors))
        if not self._even:
            self._jacobian *= self._emphasis.reshape(-1, 1)
        self._ran[...] = weights
        return 0.5 * (errors**2).sum(axis=0), np.einsum("r,rw->w", errors.ravel(), self._jacobian)[: len(weights)]

    @cached_property
    def _featuring(self) -> Tape:
        tape, basis = Tape(np.float64), self._wiring.basis
        tape.product(self._features[:, :-1], self._lines[:, : len(basis)], basis)
        return tape

    @cached_property
    def _squaring(self) -> Tape:
        """JᵀJ on and above the diagonal, a few rows at a time so that they stay in the cache."""
        tape, jacobian = Tape(np.float64), self._jacobian
        for rows in np.split(jacobian, range(2048, len(jacobian), 2048)):
            for top in range(0, len(self.weights), 32):
                tape.product(
                    self._square[top : top + 32, top:], rows[:, top : top + 32].T, rows[:, top:], accumulate=True
                )
        return tape

    def curvature(self, dtype: type) -> Callable[[Array, Array], None]:
        def fill(weights: Array, out: Array) -> None:
            if not np.array_equal(weights, self._ran):
                self.sums(weights)
            self._square.fill(0)
            self._squaring.replay()
            out[...] = self._square[: len(out), : len(out)]

        return fill

    @cached_property
    def observations(self) -> float:
        return len(np.unique(self._runs.rows[self._emphasis.any(axis=1)]))

    @cached_property
    def _redundancy(self) -> float:
        """A free run's errors drift slowly, so that neighbouring steps repeat each other's evidence."""
        time = correlation_time(self.errors(self.weights), self._runs)
        return time if self._loop.units else time**0.5  # a linear model has few weights, which shrinking only biases

    def noise(self, loss: float, determined: float) -> float:
        independent = self.observations * self.rows.outputs / self._redundancy
        return 2 * loss / max(independent - determined, 0.3 * independent)

    def own_priors(self, starts: Array) -> slice:
        """Hidden units fade out too, which leaves a linear plant with a linear model."""
        return slice(None)
