"""Formulas as C source. Called with these objects in place of arrays, a formula spells itself out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from neurode.engine.formulas import Formula

_TEMPLATES: dict[Any, str] = {
    np.add: "({} + {})",
    np.subtract: "({} - {})",
    np.multiply: "({} * {})",
    np.divide: "({} / {})",
    np.negative: "(-{})",
    np.less: "({} < {})",
    np.greater: "({} > {})",
    np.greater_equal: "({} >= {})",
    np.maximum: "({0} < {1} ? {1} : {0})",
    np.minimum: "({0} > {1} ? {1} : {0})",
    np.where: "({} ? {} : {})",
    np.absolute: "fabs({})",
    np.arctan: "atan({})",
    np.copysign: "copysign({}, {})",
    **{
        function: function.__name__ + "({})"
        for function in (np.cos, np.exp, np.log, np.log1p, np.sin, np.sqrt, np.tanh)
    },
}


class _Expression(NDArrayOperatorsMixin):
    def __init__(self, text: str) -> None:
        self.text = text

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> "_Expression":
        return _Expression(_TEMPLATES[ufunc].format(*map(_spell, operands)))

    def __array_function__(self, function: Any, kinds: Any, operands: Any, options: Any) -> "_Expression":
        return self.__array_ufunc__(function, "__call__", *operands)


def _spell(value: _Expression | float) -> str:
    return value.text if isinstance(value, _Expression) else f"((T){float(value)!r})"


def expressions(formula: Formula, names: Sequence[str]) -> list[str]:
    """The formula's results in terms of variables with these names, all of a floating-point type T."""
    results = formula(*map(_Expression, names))
    return [_spell(result) for result in (results if isinstance(results, tuple) else [results])]
