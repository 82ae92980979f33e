"""The shape of a network: its layers, and where each one's weights lie in the flat vector."""

import inspect
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from neurode.engine.cpu import Array
from neurode.errors import InputError, unknown
from neurode.network.layers import TYPES, Layer
from neurode.network.layers.base import count
from neurode.network.notation import Call, parse

MAX_LAYERS = 1_000
MAX_WEIGHTS = 200_000_000

Layers: TypeAlias = str | Iterable[Layer | str]


class Architecture:
    def __init__(self, layers: Layers, inputs: int | None = None) -> None:
        described, self.layers = read_layers(layers)
        if inputs is None and described is None:
            raise InputError("The network's number of inputs is missing. Begin with input(N), or pass inputs=N.")
        self.inputs = count("The number of inputs", described if inputs is None else inputs)
        if described not in (None, self.inputs):
            raise InputError(f"The description begins with input({described}), but there are {inputs} inputs.")
        if not 1 <= len(self.layers) <= MAX_LAYERS:
            raise InputError(f"A network needs from 1 to {MAX_LAYERS:,} layers, and this one has {len(self.layers):,}.")
        self.widths = [self.inputs]  # before each layer, and after the last
        for layer in self.layers:
            self.widths.append(count(f"The number of outputs of {layer}", layer.outputs(self.widths[-1])))
        self.shapes = [layer.weight_shape(width) for layer, width in zip(self.layers, self.widths, strict=False)]
        self.offsets = list(accumulate((lines * units for lines, units in self.shapes), initial=0))
        self.size, self.outputs = self.offsets[-1], self.widths[-1]
        if not 1 <= self.size <= MAX_WEIGHTS:
            raise InputError(f"A network needs from 1 to {MAX_WEIGHTS:,} weights, and this one has {self.size:,}.")
        if self.layers[-1].training_only:
            raise InputError(f"A network cannot end with {self.layers[-1]}. Add an output layer.")

    def __str__(self) -> str:
        return " ".join([f"input({self.inputs})", *map(str, self.layers)])

    def split(self, flat: Array) -> list[Array]:
        """Each layer's part of a flat vector, as a matrix that shares its memory."""
        return [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(self.offsets), self.shapes, strict=True)]

    def connections(self) -> Array:
        """Marks the weights that are connections, as opposed to biases."""
        marks = np.zeros(self.size, bool)
        for layer, width, matrix in zip(self.layers, self.widths, self.split(marks), strict=False):
            matrix[: layer.connections(width)] = True
        return marks


def read_layers(layers: Layers) -> tuple[int | None, tuple[Layer, ...]]:
    """The number of inputs, if the description opens with it, and the layers."""
    inputs, read = None, []
    for item in layers if isinstance(layers, Iterable) and not isinstance(layers, str) else [layers]:
        if isinstance(item, Layer):
            read.append(item)
        elif not isinstance(item, str):
            raise InputError(f"{item!r} is not a layer. Write a description such as 'dense(16, tanh) dense(1)'.")
        else:
            for call in parse(item):
                with call.blamed():
                    if call.name != "input":
                        read.append(_build(call))
                    elif read or inputs or call.keywords or len(call.arguments) != 1:
                        raise InputError("input(N) takes one number, and can only open a description.")
                    else:
                        inputs = count("The number of inputs", _plain(call.arguments[0]))
    return inputs, tuple(read)


def _build(call: Call) -> Layer:
    if call.name not in TYPES:
        raise InputError(unknown("layer", call.name, TYPES))
    signature = inspect.signature(TYPES[call.name])
    try:
        given = signature.bind(*call.arguments, **call.keywords).arguments
    except TypeError as error:
        raise InputError(f"{call.name} takes ({', '.join(signature.parameters)}): {error}.") from None
    return TYPES[call.name](**{name: value if name == "activation" else _plain(value) for name, value in given.items()})


def _plain(value: Call | float) -> Any:
    return {"true": True, "false": False}.get(value.name, value.name) if isinstance(value, Call) else value
