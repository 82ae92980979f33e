"""Results as text. They go to standard output, and remarks to standard error."""

import json
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from rich.cells import cell_len

from neurode.catalog import UNSUPERVISED
from neurode.errors import listing
from neurode.views.words import beside_baselines, figure, figure_table, measured_on, summary_rows, unit

Facts = dict[str, Any]

WIDTH = 100
MATRIX_CLASSES = 30  # with more classes, only the worst are listed
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # names from a file must not steer the terminal
_PLURALS = {"number": "numbers", "category": "categories", "date": "dates", "time": "times"}


def line(text: str = "", stream: TextIO | None = None) -> None:
    print(_CONTROL.sub("?", text), file=stream, flush=True)


def field(name: str, text: str) -> None:
    line(
        textwrap.fill(
            text,
            WIDTH,
            initial_indent=f"{name:9}",
            subsequent_indent=" " * 9,
            break_long_words=False,
            break_on_hyphens=False,
        )
    )


def table(rows: Sequence[Sequence[str]], gap: str = "  ") -> None:
    """The first column flush left, and the others flush right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    line()
    for first, *others in rows:
        cells = [" " * (width - cell_len(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)]
        line(gap.join([f"  {first}{' ' * (widths[0] - cell_len(first))}", *cells]))


def remarks(texts: Sequence[str]) -> None:
    for text in texts:
        line(f"Note: {text}", sys.stderr)


def result(facts: Facts, as_text: Callable[[Facts], None], as_json: bool) -> None:
    remarks(facts.get("remarks", []))
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        as_text(facts)


def figures(models: dict[str, Facts]) -> None:
    table(figure_table(models))


def _details(metrics: Facts) -> None:
    if "targets" in metrics:
        figures(metrics["targets"])
    recall = metrics.get("recall", {})
    if "confusion" in metrics and len(recall) <= MATRIX_CLASSES:
        labels, counts = metrics["confusion"]["labels"], metrics["confusion"]["counts"]
        rows = [
            [name, *(str(count or "·") for count in row), figure("recall", recall[name])]
            for name, row in zip(labels, counts, strict=True)
        ]
        table([["actual \\ predicted", *labels, "recall"], *rows], gap=" " if len(labels) > 12 else "  ")
    elif recall:
        worst = sorted(recall, key=lambda name: 2 if recall[name] is None else recall[name])[:MATRIX_CLASSES]
        table([["", "recall, lowest first"], *([name, figure("recall", recall[name])] for name in worst)])


def _error(facts: Facts) -> None:
    field("Error", measured_on(facts))
    figures(beside_baselines(facts))


def how_read(facts: Facts) -> None:
    if how := facts["reading"]["how"]:
        field("Read", how)


def reading(facts: Facts) -> None:
    how_read(facts)
    account = facts["reading"]
    kinds = Counter(account["columns"].values())
    inputs = ", ".join(f"{count:,} {_PLURALS[kind] if count > 1 else kind}" for kind, count in kinds.most_common())
    order = f"; in time order by {account['ordered_by']!r}. --split overrules." if account.get("ordered_by") else ""
    field("Table", f"{facts['rows']:,} rows, {kinds.total():,} input{'s' * (kinds.total() > 1)} ({inputs}){order}")
    if "task_reason" in facts:
        field("Task", f"{facts['task']} of {listing(facts['targets'])}: {facts['task_reason']}. --task overrules.")


def trying(model: str) -> None:
    if sys.stderr.isatty():
        line(f"Trying {model}", sys.stderr)


def comparison(facts: Facts) -> None:
    reading(facts)
    field("Error", f"is the mean ± the standard deviation over {facts['folds']} folds. Time and size are of one fit.")
    name = "accuracy" if facts["task"] == "classification" else "rmse"  # for the way that it is written
    rows = [
        [
            each["model"],
            figure(name, each["error"]),
            f"± {figure(name, each['spread'])}",
            str(each["folds"]),
            f"{each['seconds']:.2f} s",
            *(["-", "-"] if each["bytes"] is None else [f"{each['weights']:,}", f"{each['bytes'] / 1000:,.0f} kB"]),
        ]
        for each in facts["models"]
        if "error" in each
    ]
    table([["", "RMSE" if name == "rmse" else "wrong", "", "folds", "time", "weights", "file"], *rows])
    line()
    for each in facts["models"]:
        if "reason" in each or each["command"]:
            line(f"  {each['model']:11} {each.get('reason') or each['command']}")


def outcome(facts: Facts) -> None:
    reading(facts)
    trained(facts)


def trained(facts: Facts) -> None:
    field("Model", facts["choice"])
    _error(facts)
    _details(facts["metrics"])
    line()
    shares = facts.get("importances", {})
    if mattering := [f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.005][:8]:
        field("Inputs", f"that matter most: {', '.join(mattering)}")
    if facts["model_file"]:
        refit = f", refitted on all {facts['rows']:,} {unit(facts)}" if facts["refitted"] else ""
        field("Saved", f"{facts['model_file']}{refit}")
    field("Time", f"{facts['seconds']:.1f} s")


def stored(facts: Facts) -> None:
    field("Model", facts["choice"])
    field("Saved", facts["model_file"])


def evaluation(facts: Facts) -> None:
    if facts["task"] in UNSUPERVISED:
        field("Figures", f"on {facts['rows']:,} rows:")
        table(summary_rows(facts["metrics"]))
        return
    field("Error", f"on {facts['rows']:,} {unit(facts)}:")
    figures({"neurode": facts["metrics"]})
    _details(facts["metrics"])


def description(facts: Facts) -> None:
    field("Kind", f"{facts['kind']} with {facts['weights']:,} weights")
    for network, count in facts["networks"].items():
        field("Network", f"{count} x {network}")
    for name in ("targets", "classes"):
        if facts.get(name):
            field(name.capitalize(), listing(facts[name], most=MATRIX_CLASSES))
    if facts["choice"]:
        field("Model", facts["choice"])
    if "image_size" in facts:
        field("Inputs", " x ".join(map(str, facts["image_size"])))
    if "inputs" in facts:
        for number, (name, column) in enumerate(facts["inputs"].items()):
            values = (
                listing(column["categories"], most=8)
                if "categories" in column
                else " to ".join(f"{end:g}" for end in column["range"])
            )
            values += " seconds, counted from 1970 for a date" * column.get("seconds", False)
            field("" if number else "Inputs", f"{name}: {values}")
    if "measured_on" in (facts.get("training") or {}):
        _error(facts["training"])
