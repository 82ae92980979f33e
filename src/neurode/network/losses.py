"""Losses. Each gives its value, its slope, and the curvature that Gauss-Newton methods use."""

from dataclasses import dataclass

import numpy as np

from neurode.engine.formulas import Formula, Value
from neurode.errors import InputError, unknown
from neurode.network.activations import Activation, softplus
from neurode.network.notation import parse_one

Terms = tuple[Value, Value, Value]
TINY = 1e-37  # keeps a logarithm finite in either precision


def _squared(net: Value, output: Value, target: Value, a: Value) -> Terms:
    error = output - target
    return 0.5 * error * error, error, 1


# A robust loss takes slope / error as its curvature, which makes a Gauss-Newton step a reweighted least-squares fit.
def _absolute(net: Value, output: Value, target: Value, a: Value) -> Terms:
    error = output - target
    return abs(error), np.where(error > 0, 1, np.where(error < 0, -1, error)), 1 / np.maximum(abs(error), 0.01)


def _huber(net: Value, output: Value, target: Value, bend: Value) -> Terms:
    error = output - target
    slope = np.minimum(np.maximum(error, -bend), bend)
    return slope * (error - 0.5 * slope), slope, bend / np.maximum(abs(error), bend)


def _arctan(net: Value, output: Value, target: Value, a: Value) -> Terms:
    error = output - target
    angle, turn = np.arctan(error), 1 / (1 + error * error)
    return 0.5 * angle * angle, angle * turn, turn


# These three belong to one output activation each, and give their derivatives by its net input.
def _poisson(net: Value, output: Value, target: Value, a: Value) -> Terms:
    return target * (np.log(np.maximum(target, TINY)) - net - 1) + output, output - target, output


def _binary_entropy(net: Value, output: Value, target: Value, a: Value) -> Terms:
    return softplus(a * net) - target * a * net, a * (output - target), a * a * output * (1 - output)


def _class_entropy(net: Value, output: Value, target: Value, a: Value) -> Terms:
    return -target * np.log(np.maximum(output, TINY)), output - target, output


BY_OUTPUT = {"squared": _squared, "absolute": _absolute, "huber": _huber, "arctan": _arctan}
BY_NET = {"poisson": {"exp": _poisson}, "cross_entropy": {"logistic": _binary_entropy, "softmax": _class_entropy}}
ALIASES = {"squared_error": "squared", "mse": "squared", "absolute_error": "absolute", "log_loss": "cross_entropy"}


@dataclass(frozen=True)
class Loss:
    """A loss by name. `bend` is the size of error at which Huber's loss turns from a parabola into a line."""

    name: str
    bend: float = 1.0

    @classmethod
    def of(cls, text: str) -> "Loss":
        call = parse_one(str(text).replace("cross-entropy", "cross_entropy"))
        name = ALIASES.get(call.name, call.name)
        if name not in BY_OUTPUT | BY_NET:
            raise InputError(unknown("loss", text, BY_OUTPUT | BY_NET))
        match name, call.arguments, list(call.keywords):
            case _, [], []:
                return cls(name)
            case "huber", [float(bend)], [] if bend > 0:
                return cls(name, bend)
        raise InputError(f"Cannot read the loss {text!r}. Only huber takes a number, above 0, as in huber(0.5).")

    @property
    def by_net(self) -> bool:
        """Whether the derivatives already include the output activation."""
        return self.name in BY_NET

    @property
    def doubled(self) -> float:
        """Turns the loss into the usual error measure: the squared loss is ½e², and its measure the mean of e²."""
        return 2.0 if self.name in {"squared", "arctan"} else 1.0

    def terms(self, activation: Activation) -> tuple[Formula, float]:
        """The formula for this loss after `activation`, and its parameter."""
        if not self.by_net:
            return BY_OUTPUT[self.name], self.bend
        if activation.name not in BY_NET[self.name]:
            wanted = " or ".join(BY_NET[self.name])
            raise InputError(
                f"The {self.name} loss needs an output layer with {wanted}, but this one has {activation}."
            )
        return BY_NET[self.name][activation.name], activation.parameter


def summing(terms: Formula) -> Formula:
    """A formula that adds the weighted loss to a running total, and gives the weighted slope."""

    def add_loss(total: Value, weight: Value, *arguments: Value) -> tuple[Value, Value]:
        value, slope, _ = terms(*arguments)
        return total + weight * value, weight * slope

    return add_loss


def root_curvature(terms: Formula) -> Formula:
    return lambda weight, *arguments: np.sqrt(weight * terms(*arguments)[2])
