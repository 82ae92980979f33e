"""A network in training, as plain data."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from neurode.engine.cpu import Array
from neurode.network.network import Network

STOP_REASONS = {
    "max_iter": "it ran all its epochs",
    "goal": "the training error reached the goal",
    "max_time": "the time ran out",
    "held_out": "the held-out error stopped falling",
    "stalled": "the training error stopped falling",
    "converged": "no step lowers the error further",
    "max_fun": "it evaluated the loss max_fun times",
    "callback": "the callback asked it to",
    "interrupted": "it was interrupted",
}
CUT_SHORT = {"interrupted", "callback", "max_time"}


@dataclass
class History:
    """One entry per epoch. An error is the loss's usual measure, such as MSE, in the units of the target."""

    training: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)  # empty if no rows were held out
    scores: list[float] = field(default_factory=list)  # R² or accuracy on the held-out rows
    best_epoch: int = 0  # counted from 1; the epoch whose weights were kept
    stop_reason: str = ""  # a key of `STOP_REASONS`
    rows_seen: int = 0

    @property
    def epochs(self) -> int:
        return len(self.training)

    def __str__(self) -> str:
        reason = STOP_REASONS.get(self.stop_reason, "it has not begun")
        return f"Stopped after {self.epochs} epochs because {reason}; kept epoch {self.best_epoch}."


@dataclass
class Member:
    """The best weights so far, and apart from them all that training needs to go on as if never stopped."""

    network: Network  # holds the best weights
    live: Array
    seed: int  # every random choice is a function of this and a counter
    solver: str = ""
    state: dict[str, Array] = field(default_factory=dict)  # the solver's own
    history: History = field(default_factory=History)
    best_loss: float | None = None  # None until an epoch has been judged on the current rows
    stale_epochs: int = 0

    @classmethod
    def of(cls, network: Network, seed: int) -> Self:
        return cls(network, network.weights.copy(), seed)

    def copy(self) -> Self:
        """Training copies the solver's arrays before it changes them, so they can be shared."""
        history = self.history
        history = replace(history, training=history.training[:], held_out=history.held_out[:], scores=history.scores[:])
        return replace(
            self, network=self.network.copy(), live=self.live.copy(), state=dict(self.state), history=history
        )

    def forget_best(self) -> None:
        """The rows have changed, so earlier losses cannot be compared with the next."""
        self.best_loss, self.stale_epochs = None, 0

    def restart_from_best(self) -> None:
        self.live, self.state = np.array(self.network.weights), {}
        self.forget_best()
