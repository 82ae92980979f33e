"""The commands. Each imports its workflow only when it runs, so that `--help` is instant."""

import ast
import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from neurode import __version__
from neurode.cli import show
from neurode.errors import InputError, NeurodeError
from neurode.files import check_output, writing

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[Path, Argument(metavar="FILE", help="A CSV or FANN data file.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file (.nrd).")]
Targets = Annotated[
    list[str] | None, Option("--target", "-t", metavar="COL", help="The column to predict. Repeat it for several.")
]
Patterns = Annotated[Path, Argument(metavar="FILE", help="Text art of # and ., or a table with a pattern in each row.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter of the model.")]
ModelOut = Annotated[Path | None, Option(metavar="M.nrd", help="Default: beside FILE, under a new name.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"neurode {__version__}")
        raise typer.Exit


@app.callback()
def neurode(
    version: Annotated[bool, Option("--version", callback=_version, help="Show the version and exit.")] = False,
) -> None:
    """Train small neural networks in seconds. Start with: neurode demo"""


@app.command()
def demo() -> None:
    """Train on a real table that comes with the install."""
    from neurode.workflows.demo import ABOUT, demo

    show.line(f"Demo: {ABOUT}.\n")
    show.outcome(vars(demo(verbose=sys.stderr.isatty())))
    show.line("\nNow your own table: neurode train FILE --target COLUMN")


@app.command()
def train(
    file: Data,
    target: Targets = None,
    model: Annotated[str, Option(metavar="KIND", help="mlp, network, perceptron, adaline or hebb.")] = "mlp",
    settings: Settings = None,
    task: Annotated[
        str | None, Option(metavar="KIND", help="regression or classification. Default: from the target.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Measure the error on this file.")] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that share this value on one side of every split.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Leave this column out.")] = None,
    out: ModelOut = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds the split and the weights.")] = 0,
    as_json: Json = False,
) -> None:
    """Train a model, report its error on rows it has not seen, and save it."""
    from neurode.workflows.training import Request, train_file

    values = dict(map(_setting, settings or []))
    request = Request(target or [], model, task, values, test, group, ignore or [], seed, verbose=sys.stderr.isatty())
    show.result(vars(train_file(file, request, out)), show.outcome, as_json)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in --set solver=lm, but got {text!r}.")
    try:
        return name.replace("-", "_"), ast.literal_eval(value.capitalize() if value.isalpha() else value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return name.replace("-", "_"), value


@app.command()
def predict(
    model: Model,
    file: Data,
    out: Annotated[Path | None, Option(metavar="P.csv", help="Default: standard output.")] = None,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add an interval with this coverage, such as 0.9.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's probability.")] = False,
) -> None:
    """Write the file's rows as CSV, with a column of predictions added."""
    from neurode.workflows.using import predict_file

    if out:
        check_output(out, inputs=[model, file])
    predictions = predict_file(model, file, interval, probabilities)
    _write(predictions.csv(), predictions.remarks, out)


def _write(text: str, remarks: list[str], out: Path | None) -> None:
    if out:
        with writing(out) as stream:
            stream.write(text.encode())
    else:
        sys.stdout.write(text)
    show.remarks(remarks)


@app.command()
def evaluate(model: Model, file: Data, target: Targets = None, as_json: Json = False) -> None:
    """Measure a model's error on a file with known targets."""
    from neurode.workflows.using import evaluate_file

    show.result(evaluate_file(model, file, target or []), show.evaluation, as_json)


@app.command()
def store(
    file: Patterns,
    model: Annotated[str, Option(metavar="KIND", help="hopfield, bam or fam.")] = "hopfield",
    pairs: Annotated[Path | None, Option(metavar="FILE", help="For bam and fam: the other side of each pair.")] = None,
    settings: Settings = None,
    out: ModelOut = None,
    as_json: Json = False,
) -> None:
    """Store patterns in an associative memory."""
    from neurode.workflows.remembering import store_file

    show.result(store_file(file, pairs, model, dict(map(_setting, settings or [])), out), show.stored, as_json)


@app.command()
def recall(
    model: Model,
    file: Patterns,
    reverse: Annotated[bool, Option("--reverse", help="Recall the first side of each pair from the second.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Recall stored patterns from damaged ones."""
    from neurode.workflows.remembering import recall_file

    if out:
        check_output(out, inputs=[model, file])
    _write(*recall_file(model, file, reverse), out)


@app.command()
def info(model: Model, as_json: Json = False) -> None:
    """Describe a saved model."""
    from neurode.workflows.using import describe_file

    show.result(describe_file(model), show.description, as_json)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="neurode")
    except NeurodeError as error:
        show.line(f"Error: {error}", sys.stderr)
        sys.exit(2)
