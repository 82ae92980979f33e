"""A fitted layered model, as plain data."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurode.data.encoding import Encoding
from neurode.data.scaling import Scaling
from neurode.data.targets import Classes, Numbers
from neurode.engine.cpu import Array
from neurode.errors import InputError, require
from neurode.models.batch import Batch
from neurode.network.layers import Dense
from neurode.network.network import Network
from neurode.training.committee import Committee
from neurode.training.intervals import Intervals
from neurode.training.solvers import SOLVERS


def digests(committee: Committee) -> list[int]:
    """A checksum of each member's layers, weights and frozen parts."""
    networks = (member.network for member in committee.members)
    return [zlib.crc32(each.weights.tobytes() + each.free.tobytes() + str(each).encode()) for each in networks]


def _ends(network: Network) -> tuple[Array, Array]:
    """Views of the first and the last layer's weights, which may be the same."""
    matrices = network.architecture.split(network.weights)
    return matrices[0], matrices[-1]


@dataclass
class Fitted:
    encoding: Encoding
    targets: Numbers | Classes
    committee: Committee
    loss: str
    seed: int
    choice: str = ""  # what was chosen for the user, and why
    intervals: Intervals | None = None
    epochs: int = 0  # that the first member ran in the last call
    streaming: bool = False  # begun by `partial_fit`: the scaling follows the rows as they come
    unit: float = 1.0  # the mean sample weight, which later batches of `partial_fit` are weighed against
    judged_on: int = 0  # a checksum of the rows that the members' best losses belong to
    digests: list[int] = field(default_factory=list)  # of the networks as training left them, to notice a user's edits

    @property
    def size(self) -> int:
        return sum(int(member.network.mask.sum()) for member in self.committee.members)

    def check(self) -> None:
        """Raise unless the parts fit together."""
        encoding, members = self.encoding, self.committee.members
        networks = [member.network for member in members] + (self.intervals.shape if self.intervals else [])
        for network in networks:
            if (network.inputs, network.outputs) != (encoding.width, self.targets.outputs):
                raise InputError(
                    f"{network!r} does not have the model's {encoding.width} inputs and {self.targets.outputs} outputs."
                )
        if (
            not members
            or len(members) != len(self.committee.shares)
            or any(m.live.shape != m.network.weights.shape for m in members)
        ):
            raise InputError("The committee's members do not match their shares or their weights.")
        encoding.check()
        require({member.solver for member in members} <= {"", *SOLVERS}, "solvers")
        require(self.unit > 0 and self.committee.sharpness > 0, "weights")
        if self.intervals:
            self.intervals.check(self.targets.outputs)

    def updated(self, batch: Batch, scale: bool) -> tuple[Encoding, Numbers | Classes]:
        """The encoding and the targets after taking in more rows."""
        encoding, targets = self.encoding, self.targets
        if self.streaming:
            encoding.refuse_unseen(batch.table)
        more = encoding.summarise(batch.table, batch.weights)
        scaling = encoding.scaling + more if self.streaming and scale else encoding.scaling.extended(more)
        if isinstance(targets, Numbers):
            targets = targets.updated(batch.y, batch.weights, running=self.streaming)
        return replace(encoding, scaling=scaling), targets

    def folded(self) -> Network:
        """The one network, with the scaling folded into its first and last layers, in float64."""
        network = self.committee.members[0].network
        parts = [part for part in network if not part.layer.training_only]
        layers: list[Any] = [part.layer for part in parts]
        if (
            len(self.committee.members) > 1
            or self.encoding.scaling.robust
            or not all(isinstance(layer, Dense) for layer in layers)
        ):
            raise AttributeError(
                "This model is not one plain network, so no single set of weights describes it; its members are in "
                "networks_. For such a network, name hidden_layer_sizes, such as (32, 16), and leave n_networks at 1."
            )
        if not self.encoding.affine:
            raise AttributeError(
                "The table had text, dates or gaps, so the weights alone do not describe this model; its network is "
                "in networks_. Encode those columns as numbers and fill the gaps first, then name hidden_layer_sizes."
            )
        folded = Network([Dense(layer.units, layer.activation) for layer in layers], network.inputs, random_state=0)
        for part, source in zip(folded, parts, strict=True):
            part.mask = source.mask
            part.weights = source.weights
            part.bias = 0 if source.bias is None else source.bias
        first, last = _ends(folded)
        first[:-1] *= self.encoding.scaling.gain[:, None]
        first[-1] -= self.encoding.scaling.centre @ first[:-1]
        if isinstance(self.targets, Classes):
            order = self.targets.order
            last[...] = last[:, np.argsort(order)] if self.targets.outputs > 1 else last * (2 * order[1] - 1)
        elif layers[-1].activation.name == "exp":
            last[-1] += np.log(np.maximum(self.targets.scaling.spread, 1e-300))
        else:
            last *= self.targets.scaling.spread
            last[-1] += self.targets.scaling.centre
        return folded

    def unfolded(self, folded: Network) -> tuple["Fitted", Network]:
        """The reverse of `folded`: a network on scaled values, and the record whose scaling it is meant for.

        That scaling no longer follows new rows, and lets every column through, so the weights keep their meaning.
        """
        folded = folded.copy()
        inputs = _passing(self.encoding.scaling)
        targets = self.targets
        first, last = _ends(folded)
        if isinstance(targets, Classes):
            last[...] = last[:, targets.order] if targets.outputs > 1 else last * (2 * targets.order[1] - 1)
        else:
            targets = replace(targets, scaling=_passing(targets.scaling))
            counts = folded.layers[-1].activation.name == "exp"
            last[-1] -= np.log(targets.scaling.spread) if counts else targets.scaling.centre
            last /= 1 if counts else targets.scaling.spread
        first[-1] += inputs.centre @ first[:-1]
        first[:-1] *= inputs.spread[:, None]
        network = self.committee.members[0].network.copy()
        for part, source in zip((part for part in network if not part.layer.training_only), folded, strict=True):
            part.weights = source.weights
            if part.bias is not None and source.bias is not None:
                part.bias = source.bias
        encoding = replace(self.encoding, scaling=inputs)
        return replace(self, encoding=encoding, targets=targets, streaming=False), network


def _passing(scaling: Scaling) -> Scaling:
    return replace(scaling, spread=np.where(scaling.spread > 0, scaling.spread, 1))
