"""The two things that can learn the points, a little at a time."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurode.engine.cpu import Array
from neurode.models.layered import NetworkClassifier
from neurode.models.linear import Perceptron
from neurode.network.network import Network
from neurode.studio.pacing import slowed
from neurode.studio.pages.playground.points import Points
from neurode.studio.readouts import arguments
from neurode.training.control import Progress

SOLVERS = {
    "adam": "Adam",
    "sgd": "Gradient descent",
    "rprop": "Rprop",
    "lbfgs": "L-BFGS",
    "lm": "Levenberg-Marquardt",
    "bayes": "Bayesian regularisation",
    "anneal": "Simulated annealing",
    "genetic": "Genetic algorithm",
}
WITH_RATE, WITHOUT_GRADIENT = ("adam", "sgd"), ("anneal", "genetic")
BARE = {"scale": False, "early_stopping": False, "tol": 0}  # it sees the points as they are, and never stops by itself
EPOCHS_PER_FRAME = {"adam": 2, "sgd": 3}
MOST_EPOCHS, MOST_PERCEPTRON_EPOCHS = 20_000, 200
FEW_POINTS = 12  # up to which the perceptron is shown point by point
OVERFITTED = 1.3  # times the least held-out error


@dataclass(frozen=True)
class Design:
    widths: tuple[int, ...] = (8, 6)
    activation: str = "tanh"
    solver: str = "adam"
    rate: float = 0.03
    alpha: float = 0.0
    seed: int = 0

    @property
    def description(self) -> str:
        return " ".join(
            ["input(2)", *(f"dense({width}, {self.activation})" for width in self.widths), "dense(1, logistic)"]
        )

    @property
    def settings(self) -> dict[str, Any]:
        own = {"learning_rate_init": self.rate, "batch_size": 16} if self.solver in WITH_RATE else {}
        penalty = {} if self.solver == "bayes" else {"alpha": self.alpha}
        return {"solver": self.solver, **own, **penalty, "random_state": self.seed}


class Learner(ABC):
    measure: str

    def __init__(self, points: Points, network: Network) -> None:
        self.points, self.network = points, network
        self.epoch, self.done = 0.0, False
        self.history: list[tuple[float, float, float]] = []  # the epoch, the training error and the held-out error
        self._record()

    @abstractmethod
    def step(self) -> None: ...

    @abstractmethod
    def frame(self) -> None:
        """As much learning as suits one frame of the animation."""

    @abstractmethod
    def verdict(self) -> str: ...

    @abstractmethod
    def python(self) -> str: ...

    @abstractmethod
    def _error(self, X: Array, y: Array) -> float: ...

    def errors(self) -> tuple[float, float]:
        X, y, held = self.points.X, self.points.y, self.points.held
        training, held_out = (self._error(X[part], y[part]) if part.any() else math.nan for part in (~held, held))
        return training, held_out

    def _record(self) -> None:
        self.history.append((self.epoch, *self.errors()))


class Layers(Learner):
    measure = "cross-entropy"

    def __init__(self, points: Points, design: Design) -> None:
        super().__init__(points, Network(design.description, random_state=design.seed))
        self._design = design
        self._model = NetworkClassifier(self.network, **design.settings)
        self._model.set_params(**BARE, warm_start=True, callback=self._watch, n_jobs=1)

    def _watch(self, progress: Progress) -> None:
        self.network, self.epoch = progress.network, progress.epoch

    def step(self, epochs: int = 1) -> None:
        self._model.set_params(max_iter=epochs).fit(*self.points.training)
        self.done = self._model.stop_reason_ != "max_iter" or self.epoch >= MOST_EPOCHS
        self._record()

    def frame(self) -> None:
        self.step(EPOCHS_PER_FRAME.get(self._design.solver, 1))

    def _error(self, X: Array, y: Array) -> float:
        return self.network.loss(X, y, "cross_entropy")

    def verdict(self) -> str:
        epochs, training, held_out = np.array(self.history).T
        best = np.nan_to_num(held_out, nan=np.inf).argmin()
        ended = f"It stopped after {self.epoch:,.0f} epochs, with nothing more to gain. " * self.done
        if held_out[-1] > OVERFITTED * held_out[best] + 0.03 and training[-1] < 0.9 * training[best]:
            return (
                f"{ended}Overfitting: the held-out error was least at epoch {epochs[best]:,.0f}, and has risen while "
                "the training error fell. Try fewer neurons, a penalty, or Bayesian regularisation."
            )
        return ended

    def python(self) -> str:
        epochs = int(self.epoch) or 200
        held_out = ', now.loss(X[held], y[held], "cross_entropy")' * bool(self.points.held.any())
        return f"""def watch(progress):
    now = progress.network
    print(progress.epoch, now.loss(X[~held], y[~held], "cross_entropy"){held_out})

network = nd.Network("{self._design.description}", random_state={self._design.seed})
model = nd.NetworkClassifier(network, {arguments(self._design.settings)})
model.set_params({arguments(BARE)}, max_iter={epochs}, callback=watch)
model.fit(X[~held], y[~held])"""


class Rosenblatt(Learner):
    """Goes through the steps that a perceptron recorded."""

    measure = "share wrong"

    def __init__(self, points: Points, seed: int) -> None:
        network = Network("input(2) dense(1, step)", random_state=0)
        network.weights = start = np.random.default_rng(seed).choice([-0.35, -0.25, 0.25, 0.35], 3).tolist()
        self._settings: dict[str, Any] = {"rate": 0.2, "initial_weights": [start[:2]], "initial_bias": start[2:]}
        self._settings |= {"max_iter": MOST_PERCEPTRON_EPOCHS, "record": True}
        super().__init__(points, network)
        self._rows, self.taken = int((~points.held).sum()), 0
        self.slow = self._rows <= FEW_POINTS
        self._paced_step = slowed(self.step, 10 if self.slow else 2)
        if points.learnable:
            self._model = Perceptron(**self._settings).fit(*points.training)
            self.steps = self._model.steps_

    def step(self) -> None:
        self.taken = min(self.taken + (1 if self.slow else self._rows), len(self.steps))
        self.network.weights = self.steps[["w1", "w2", "b"]].iloc[self.taken - 1]
        self.epoch, self.done = self.taken / self._rows, self.taken == len(self.steps)
        self._record()

    def frame(self) -> None:
        self._paced_step()

    def _error(self, X: Array, y: Array) -> float:
        return self.network.error(X, y, "mae")

    def loop(self) -> list[int]:
        """Once a loop has been found, the two steps that ended an epoch with the same weights."""
        if not self.done or self._model.stop_reason_ != "loop":
            return []
        ends = self.steps[["w1", "w2", "b"]].iloc[self._rows - 1 :: self._rows]
        return list(ends.index[np.isclose(ends, ends.iloc[-1]).all(axis=1)][-2:])

    def verdict(self) -> str:
        if not self.done:
            return ""
        cause = self._model.choice_.split(". ")[1].rstrip(".")
        remedy = " No straight line can part them, but hidden layers can." * (self._model.separable_ is False)
        return f"{cause}.{remedy}"

    def python(self) -> str:
        return f"""model = nd.Perceptron({arguments(self._settings)})
model.fit(X[~held], y[~held])
print(model.steps_)
print(model.choice_)"""
