"""What the loop asks of a solver."""

from abc import ABC, abstractmethod
from typing import ClassVar

from neurode.engine.cpu import Array
from neurode.training.problem import Problem


class Solver(ABC):
    """A step rule. All that it remembers between epochs lives in `Problem.state`, so training can be resumed."""

    epochs: ClassVar[int]  # the default `max_iter`
    patience: ClassVar[int]  # the default `n_iter_no_change`
    precise: ClassVar[bool] = False  # needs float64 to reach its accuracy
    descends: ClassVar[bool] = False  # its latest weights are its best, by its own measure
    uses_dropout: ClassVar[bool] = False

    finished = ""  # a key of `STOP_REASONS`, once the solver can do no more

    def __init__(self, problem: Problem) -> None:
        self.problem, self.settings, self.weights = problem, problem.settings, problem.weights
        self.begin()

    @abstractmethod
    def begin(self) -> None:
        """Fetch the state, and do whatever the first epoch needs."""

    @abstractmethod
    def epoch(self) -> Array:
        """Move the weights, and return each output's mean training loss."""

    def slow_down(self) -> bool:
        """Progress has stalled. Return True to go on with smaller steps."""
        return False
