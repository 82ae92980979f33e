"""Storing patterns from a file in a memory, and recalling from damaged ones."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurode import catalog
from neurode.data.columns import as_numbers
from neurode.data.tables import read_text, sheet_of
from neurode.errors import InputError
from neurode.files import check_output
from neurode.formats.nrd import load, save
from neurode.workflows.training import configured, free_name, noting_warnings


def _read(path: Path) -> Any:
    """Text art with empty lines between its patterns, or else a table with a pattern in each row."""
    text = read_text(path)
    if re.fullmatch(r"[#.?\s]+|([01?]+\s*[\r\n]\s*)*[01?]+\s*", text):
        patterns = re.split(r"\n\s*\n", "\n".join(text.strip().splitlines()))
        return patterns[0].split() if len(patterns) == 1 and re.search("[01]", text) else patterns
    return np.column_stack([as_numbers(column) for _, column in sheet_of(text, path).typed().items()])


def store_file(
    path: Path, pairs: Path | None, model: str, settings: dict[str, Any], out: Path | None
) -> dict[str, Any]:
    kind = catalog.find(model, "patterns", "pairs", "memberships")
    if (kind.task == "patterns") != (pairs is None):
        raise InputError(
            "--pairs FILE gives the other side of each pair. The models bam and fam need it, and hopfield does not "
            "take it."
        )
    given, remarks = [_read(source) for source in (path, pairs) if source], list[str]()
    check_output(out := out or free_name(path), inputs=[path, pairs])
    with noting_warnings(remarks):
        memory = configured(kind.load()(random_state=0), settings).fit(*given)
    save(memory, out)
    return {"choice": memory.choice_, "model_file": str(out), "remarks": remarks}


def recall_file(model_path: Path, path: Path, reverse: bool) -> tuple[str, list[str]]:
    """The recalled patterns as the text of a file, and remarks on how the recalls ended."""
    memory, probes = load(model_path), _read(path)
    task = catalog.task_of(memory)
    if task not in {"patterns", "pairs", "memberships"}:
        raise InputError(f"{model_path} holds a {type(memory).__name__}, which is not a memory. Use neurode predict.")
    if task == "patterns" and reverse:
        raise InputError("Only a memory of pairs has a --reverse.")
    options, remarks = {"reverse": True} if reverse else {}, []
    if task == "memberships":
        answers = memory.recall(probes, **options)
    else:
        answers, report = memory.recall(probes, report=True, **options)
        remarks = [
            f"{count} of {len(report)} recalls ended: {outcome}."
            for outcome, count in Counter(report["outcome"]).items()
        ]
    if isinstance(answers, list):
        return ("\n" if set(answers[0]) <= set("01") else "\n\n").join(answers) + "\n", remarks
    table = pd.DataFrame(np.reshape(answers, (len(probes), -1)) * 1)
    return table.to_csv(index=False, header=False, float_format="%.15g", lineterminator="\n"), remarks
