"""What every model shares: its fitted state is one record, and most take a table."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from neurode.data.encoding import Encoding, Table, as_table
from neurode.engine.cpu import Array


class Model(BaseEstimator):
    """A fit replaces `fitted_` only once it has succeeded, so bad input leaves a model as it was."""

    fitted_: Any

    @property
    def _fitted(self) -> Any:
        if not hasattr(self, "fitted_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call fit first.")
        return self.fitted_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def storable_params(self) -> dict[str, Any]:
        """The parameters that are data. A callback is code, and a generator is replaced by the seed drawn from it."""
        params = self.get_params(deep=False)
        if isinstance(params.get("random_state"), np.random.RandomState | np.random.Generator):
            params["random_state"] = self._fitted.seed
        return {name: None if name == "callback" else value for name, value in params.items()}

    @property
    def n_weights_(self) -> int:
        return self._fitted.size

    @property
    def choice_(self) -> str:
        """What was trained and, where that was chosen for you, why."""
        return self._fitted.choice


class TableModel(Model):
    """A model whose record has an `encoding`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _encoding(self) -> Encoding:
        return self._fitted.encoding

    def _table(self, X: Any) -> Table:
        return self._encoding.align(as_table(X), type(self).__name__)

    def outside_range(self, X: Any) -> Array:
        """Marks the rows with a number beyond the range of training, or a category that training did not have."""
        return self._encoding.outside(self._table(X))

    @property
    def n_features_in_(self) -> int:
        return len(self._encoding.categories)

    @property
    def feature_names_in_(self) -> Array:
        if self._encoding.names is None:
            raise AttributeError("The model was fitted on a table without column names.")
        return np.array(self._encoding.names, object)
