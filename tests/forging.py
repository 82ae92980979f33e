"""Model files that are wrong in one place but carry a true checksum, and all that a user might do with them."""

import hashlib
import json
import math
import re
from copy import deepcopy
from functools import cache, partial, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from caging import fault

import neurode as nd
from neurode.catalog import KINDS
from neurode.workflows.saved import describe_file

STORED = sorted(Path(__file__).parent.glob("stored/*.nrd"))
VERBS = "predict predict_proba decision_function transform recall importances outside_range reconstruction_error"
ABSENT = "absent"
ANY = [None, "x", [], ABSENT]
FLOATS = [{"type": "float", "text": text} for text in ("nan", "inf")]

ARRAYS = {
    "shorter": lambda a: a[:-1],
    "longer": lambda a: np.concatenate([a, a[-1:]]),
    "narrower": lambda a: a[..., :-1],
    "wider": lambda a: np.concatenate([a, a], axis=-1),
    "empty": lambda a: a[:0],
    "deeper": lambda a: a[..., None],
    "flat": np.ravel,
    "scalar": lambda a: np.array(a.sum()),
    **{kind: partial(np.array, dtype=kind) for kind in ("float16", "float32", "float64", "int8", "int64", "bool")},
    **{str(value): partial(np.full_like, fill_value=np.float64(value)) for value in (0, -1, 10**9, math.nan, math.inf)},
}


@cache
def _opened(stored):
    with safetensors.safe_open(stored, "numpy") as file:
        return json.loads(file.metadata()["neurode"]), safetensors.numpy.load(stored.read_bytes())


def signed(document, arrays):
    """As `docs/model-file.md` says."""
    content = safetensors.numpy.save(arrays, {"neurode": json.dumps(document | {"sha256": "0" * 64})})
    return content.replace(b"0" * 64, hashlib.sha256(content).hexdigest().encode(), 1)


def _wrong(node, arrays):
    match node:
        case bool():
            return [not node]
        case int():
            return [0, -1, node + 1, 10**9, 10**30, 0.5]
        case float():
            return [0, -1.0, 1e308, *FLOATS]
        case str() if node in {kind.name for kind in KINDS}:
            return [kind.name for kind in KINDS]
        case str():
            return ["", re.sub(r"\d+", "1", node), re.sub(r"\d+", "9999", node, count=1)]
        case list():
            return [node[:-1], node + node[-1:], [-1], [10**9]]
        case {"type": "array", "name": name}:
            return [way for way in ARRAYS if not _alike(_changed(arrays[name], way), arrays[name])]
    return []


def _changed(array, way):
    with np.errstate(all="ignore"):
        return np.require(ARRAYS[way](np.atleast_1d(array)), requirements="C")


def _alike(a, b):
    return (a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes())


def forgeries(stored):
    """Each is the place in a record, the path to it, and what to put there. A list's first item stands for all."""
    document, arrays = _opened(stored)

    def walk(node, path, place):
        for wrong in [*ANY, *_wrong(node, arrays)]:
            if wrong != node:
                yield place, path, wrong
        if isinstance(node, list) and node:
            yield from walk(node[0], (*path, 0), (*place, "item"))
        elif isinstance(node, dict) and node.get("type") != "array":
            for key, child in node.items():
                if key in ("fields", "parameters"):
                    for name, value in child.items():
                        yield from walk(value, (*path, key, name), (place[0], node["type"], name))
                elif key != "type" or "fitted" in node:
                    yield from walk(child, (*path, key), (*place, key))

    return list(walk(document["model"], ("model",), (stored.stem,)))


def forge(stored, path, wrong):
    document, arrays = deepcopy(_opened(stored))
    parent = reduce(getitem, path[:-1], document)
    node = parent[path[-1]]
    if isinstance(node, dict) and node.get("type") == "array" and isinstance(wrong, str) and wrong in ARRAYS:
        arrays[node["name"]] = _changed(arrays[node["name"]], wrong)
    elif wrong == ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = wrong
    return signed(document, arrays)


def _uses(model, notes, file):
    X = pd.DataFrame(notes["X"]) if isinstance(notes["X"], dict) else notes["X"]
    for verb in dict.fromkeys([notes["verb"], *VERBS.split()]):
        yield verb, lambda verb=verb: hasattr(model, verb) and getattr(model, verb)(X)
    for name in dir(type(model)):
        if re.fullmatch(r"[a-z]\w*_", name):
            yield name, partial(hasattr, model, name)
    yield "info", partial(describe_file, file)
    for suffix in (".c", ".onnx", ".net"):
        yield suffix, partial(nd.export, model, file.with_suffix(suffix))
    yield "partial_fit", lambda: hasattr(model, "partial_fit") and model.partial_fit(X, notes.get("y"))
    yield "save", partial(nd.save, model, file)


@cache
def _unsuitable(stored, file):
    """The uses that the stored rows do not suit even with the true file."""
    file.write_bytes(stored.read_bytes())
    return {name for name, use in _uses(nd.load(file), _opened(stored)[0]["notes"], file) if fault(use)}


def attempt(stored, path, wrong, folder):
    """The first fault in opening a forgery and using it, if there is one."""
    file, opened = folder / "forged.nrd", []
    unsuitable = _unsuitable(stored, file)
    file.write_bytes(forge(stored, path, wrong))
    if (found := fault(lambda: opened.append(nd.load(file)))) or not opened:
        return found
    for name, use in _uses(opened[0], _opened(stored)[0]["notes"], file):
        if name not in unsuitable and (found := fault(use)):
            return f"{name}: {found}"
    return ""
