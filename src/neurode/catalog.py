"""The one table of model kinds. The model file, the command line and the shared tests all read it."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from neurode.errors import InputError, unknown


@dataclass(frozen=True)
class Kind:
    family: str  # what `--model` calls it
    task: str
    path: str  # imported only when needed

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def load(self) -> Any:
        return resolve(self.path)


KINDS = (
    Kind("mlp", "regression", "neurode.models.layered.MLPRegressor"),
    Kind("mlp", "classification", "neurode.models.layered.MLPClassifier"),
    Kind("network", "regression", "neurode.models.layered.NetworkRegressor"),
    Kind("network", "classification", "neurode.models.layered.NetworkClassifier"),
)

# The other classes that a model file may hold. Their names and fields are part of the format.
RECORDS = (
    "neurode.data.encoding.Encoding",
    "neurode.data.scaling.Scaling",
    "neurode.data.targets.Classes",
    "neurode.data.targets.Numbers",
    "neurode.models.layered.fitted.Fitted",
    "neurode.network.network.Network",
    "neurode.training.committee.Committee",
    "neurode.training.intervals.Intervals",
    "neurode.training.member.History",
    "neurode.training.member.Member",
)


def resolve(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def find(family: str, task: str) -> Kind:
    """The kind that does `task`, given its family or its class name."""
    named = [kind for kind in KINDS if family.lower() in (kind.family, kind.name.lower())]
    if not named:
        raise InputError(unknown("model", family, dict.fromkeys(kind.family for kind in KINDS)))
    for kind in named:
        if kind.task == task:
            return kind
    raise InputError(f"The model {family!r} cannot do {task}. Choose another model, or another --task.")
