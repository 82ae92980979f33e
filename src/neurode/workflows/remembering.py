"""Storing patterns from a file in a memory, and recalling from damaged ones."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from neurode import catalog
from neurode.data.pattern_files import PatternFile
from neurode.data.patterns import read_patterns
from neurode.errors import InputError, LearningWarning
from neurode.files import check_output
from neurode.formats.nrd import load, save
from neurode.workflows.training import configured, free_name


def store_file(
    path: Path, pairs: Path | None, model: str, settings: dict[str, Any], out: Path | None
) -> dict[str, Any]:
    kind = catalog.find(model, "patterns", "pairs", "memberships")
    if (kind.task == "patterns") != (pairs is None):
        raise InputError(
            "--pairs FILE gives the other side of each pair. The models bam and fam need it, and hopfield does not "
            "take it."
        )
    given = [PatternFile.read(source).values for source in (path, pairs) if source]
    check_output(out := out or free_name(path), inputs=[path, pairs])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LearningWarning)
        memory = configured(kind.load()(random_state=0), settings).fit(*given)
    save(memory, out)
    remarks = list(dict.fromkeys(str(warning.message) for warning in caught))
    return {"choice": memory.choice_, "model_file": str(out), "remarks": remarks}


def recall_file(model_path: Path, path: Path, reverse: bool) -> tuple[str, list[str]]:
    """The recalled patterns as the text of a file, and remarks on how the recalls ended."""
    memory = load(model_path)
    task = catalog.task_of(memory)
    if task not in {"patterns", "pairs", "memberships"}:
        raise InputError(f"{model_path} holds a {type(memory).__name__}, which is not a memory. Use neurode predict.")
    if task == "patterns" and reverse:
        raise InputError("Only a memory of pairs has a --reverse.")
    file = PatternFile.read(path, (memory.fitted_.form if task == "patterns" else memory.fitted_.forms[reverse]).shape)
    probes = file.values
    options, remarks = {"reverse": True} if reverse else {}, []
    if task == "memberships":
        answers = memory.recall(probes, **options)
    else:
        answers, report = memory.recall(probes, report=True, **options)
        remarks = [
            f"{count} of {len(report)} recalls ended: {outcome}."
            for outcome, count in Counter(report["outcome"]).items()
        ]
    if isinstance(answers, list):  # a side that was stored from Python as text
        answers = (read_patterns(answers).signs > 0).reshape(-1, *memory.fitted_.forms[not reverse].shape)
    return file.text(answers * 1.0), remarks
