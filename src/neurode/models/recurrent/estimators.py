"""The two public estimators."""

from dataclasses import dataclass
from typing import Any

from neurode.engine.cpu import Array
from neurode.models.layered.tasks import Classifier, Regressor
from neurode.models.recurrent.base import Recurrent


@dataclass(eq=False, repr=False)
class RecurrentRegressor(Regressor, Recurrent):
    """A network with memory that gives numbers for a sequence, or for each of its steps.

    Sequences may have any lengths, and cost time in proportion. With nothing named it tries a few designs on held-out
    sequences, and trains a committee of the best. It scales inputs and targets itself.

    It also takes the training parameters of `MLPRegressor`, and any solver but "lm" and "bayes".

    Parameters
    ----------
    cell : {"gru", "lstm", "elman", "jordan"}
        `docs/recurrent-layers.md` has the equations of each.
    hidden_layer_sizes : int or tuple of int, default "auto"
        The units of each layer in the stack. Naming them gives one network.
    attention : bool, default "auto"
        Answer from a weighted mean over the steps so far, whose weights `attention_weights` gives.
    layers : str, list of layers, or Network, default "auto"
        All hidden layers, in place of the three above, as in ``"dense(16, relu) lstm(32) attention(8)"``.
    dropout : float, default "auto"
        After the embedding and each recurrent layer. A sequence keeps one pattern for all its steps.
    embedding : int, default "auto"
        The size of each token's vector. Text is always embedded; whole numbers are tokens only if this is named.
    tokens : {"auto", "words", "characters"}
        How a text is cut into steps.
    per_step : bool, default "auto"
        Whether `y` has a target for every step. By default its shape tells.
    truncate : int or None, default "auto"
        The most steps that a gradient goes back through. The state is carried on regardless. By default it is 100
        for targets at every step of sequences longer than 200, and otherwise there is no limit.
    clip : float or None, default 1.0
        A batch's mean gradient is scaled down to at most this length.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 12, 1))
    >>> model = RecurrentRegressor("gru", 8, solver="adam", random_state=0).fit(X, np.roll(X[..., 0], 1, axis=1))
    >>> answer, state = model.step(0.8)
    >>> answer, state = model.step(-1.0, state)
    >>> round(float(answer), 1)
    0.8
    """

    def predict(self, X: Any) -> Any:
        """Shape (sequences,) or (sequences, steps), with one more axis for several targets. A list for a list of
        sequences that get an answer at every step."""
        return self._by_sequence(X, super().predict)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """The low and high ends between which a share `coverage` of new targets fall, each shaped as by `predict`."""
        ends = super().predict_interval
        return self._by_sequence(X, lambda table: ends(table, coverage))

    def outside_range(self, X: Any) -> Any:
        """Marks the answers that follow an input beyond the range of training, or that lie far beyond its targets."""
        return self._by_sequence(X, super().outside_range)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² over all the answers that have a target."""
        return self._score(super().score, X, y, sample_weight)

    def step(self, x: Any, state: Any = None) -> tuple[Any, Array]:
        """The answer after one more step of a live signal, and the state to pass in with the next.

        Without a `state`, a new sequence begins. A block of shape (steps, features) gets an answer for each step. The
        model does not change, so it can follow any number of signals at once.
        """
        outputs, state, wanted, dtype = self._advance(x, state)
        values = self._numbers.decode(outputs, dtype)
        return (values[:, 0] if self.n_outputs_ == 1 else values)[wanted], state


@dataclass(eq=False, repr=False)
class RecurrentClassifier(Classifier, Recurrent):
    """A network with memory that labels a sequence or a text, or each of its steps, with calibrated probabilities.

    It takes the parameters of `RecurrentRegressor`, and `class_weight`: None, "balanced", or a weight for each class.

    Examples
    --------
    >>> texts, verdicts = ["good", "bad", "not good", "not bad"], ["yes", "no", "no", "yes"]
    >>> RecurrentClassifier(random_state=0).fit(texts, verdicts).predict(["Not bad", "NOT GOOD"]).tolist()
    ['yes', 'no']
    """

    def predict(self, X: Any) -> Any:
        """Shape (sequences,) or (sequences, steps). A list for a list of sequences that get a label at every step."""
        return self._by_sequence(X, super().predict)

    def predict_proba(self, X: Any) -> Any:
        """As `predict`, with one more axis in the order of `classes_`."""
        return self._by_sequence(X, super().predict_proba)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`, in the same shape."""
        return self._by_sequence(X, super().predict_log_proba)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy over all the answers that have a label."""
        return self._score(super().score, X, y, sample_weight)

    def step(self, x: Any, state: Any = None) -> tuple[Any, Array]:
        """The label after one more step or token, and the state for the next, as in `RecurrentRegressor`."""
        outputs, state, wanted, _ = self._advance(x, state)
        classes = self._classes
        return (1 * (outputs > 0.5) if classes.several else classes.classes[classes.labels(outputs)])[wanted], state

    def step_proba(self, x: Any, state: Any = None) -> tuple[Array, Array]:
        """As `step`, with each class's probability in place of the label."""
        outputs, state, wanted, dtype = self._advance(x, state)
        return self._classes.decode(outputs).astype(dtype)[wanted], state
