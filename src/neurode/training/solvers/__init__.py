"""The solvers. Each is a step rule; `training.loop` does the rest. A new one is one file and one entry here."""

from neurode.training.solvers.anneal import Anneal
from neurode.training.solvers.base import Solver
from neurode.training.solvers.descent import SGD, Adam
from neurode.training.solvers.genetic import Genetic
from neurode.training.solvers.lbfgs import LBFGS
from neurode.training.solvers.marquardt import Bayes, Marquardt
from neurode.training.solvers.rprop import Rprop

SOLVERS: dict[str, type[Solver]] = {
    "sgd": SGD,
    "adam": Adam,
    "rprop": Rprop,
    "lbfgs": LBFGS,
    "lm": Marquardt,
    "bayes": Bayes,
    "anneal": Anneal,
    "genetic": Genetic,
}

__all__ = ["SOLVERS", "Solver"]
