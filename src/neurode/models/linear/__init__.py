"""One layer of neurons that learn a row at a time, exactly as in the textbook."""

from neurode.models.linear.adaline import Adaline, AdalineClassifier
from neurode.models.linear.hebb import HebbNet
from neurode.models.linear.perceptron import Perceptron

__all__ = ["Adaline", "AdalineClassifier", "HebbNet", "Perceptron"]
