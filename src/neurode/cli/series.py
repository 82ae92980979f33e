"""`neurode forecast`, and the other commands for a NARX model."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from neurode import catalog
from neurode.cli import show
from neurode.cli.options import Data, Json, Report, Settings, TableOut, Targets, parse_settings, with_reading
from neurode.errors import InputError, listing
from neurode.files import check_output
from neurode.reading import Reading
from neurode.views.series_words import about_backtest, about_series, backtest_rows, free_run_rows
from neurode.views.words import measured_on
from neurode.workflows.request import Request

if TYPE_CHECKING:
    from neurode.workflows.identifying import SavedPlant


def _check_picture(path: Path | None, inputs: list[Path | None], outputs: list[Path | None]) -> None:
    if path:
        check_output(path, inputs, outputs)
        if path.suffix.lower() not in {".png", ".svg", ".pdf"}:
            raise InputError(f"Cannot draw into {path}. Name a .png, .svg or .pdf file.")


@with_reading
def forecast(
    *,
    file: Data,
    target: Targets = None,
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Default: the last rows, which lack a target.")
    ] = None,
    date: Annotated[str | None, Option(metavar="COL", help="The column of dates. Default: found.")] = None,
    future: Annotated[Path | None, Option(metavar="FILE", help="The inputs at the coming steps.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Leave this column out.")] = None,
    interval: Annotated[float, Option(metavar="SHARE", help="The coverage of low and high.")] = 0.9,
    settings: Settings = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds the weights.")] = 0,
    out: TableOut = None,
    plot: Annotated[Path | None, Option(metavar="F.png", help="Also draw the fan chart.")] = None,
    report: Report = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Forecast a column, and backtest the model beside the naive forecasts."""
    from neurode.formats.tables import write_table
    from neurode.workflows.forecasting import ForecastQuestion, forecast_file
    from neurode.workflows.predicting import check_table_output

    check_table_output(out, inputs=[file, future])
    _check_picture(plot, [file, future], [out, report])
    if report:
        check_output(report, inputs=[file, future], outputs=[out])
    values, verbose = parse_settings(settings), sys.stderr.isatty()
    request = Request(target or [], ignore=ignore or [], seed=seed, reading=reading, settings=values, verbose=verbose)
    result = forecast_file(file, ForecastQuestion(request, steps, date, future, interval))
    if out or not as_json:
        write_table(result.table, out)
    facts = result.facts | {"forecast": result.table.to_dict("records") if as_json else None, "file": out and str(out)}
    with redirect_stdout(sys.stdout if out or as_json else sys.stderr):  # standard output stays one table
        show.result(facts, _forecast, as_json)
    if plot or report:
        from neurode.views.series_reports import fan_charts, forecast_page, write_pictures

        if plot:
            write_pictures(fan_charts(result), plot)
        if report:
            forecast_page(result, file, shlex.join(["neurode", *sys.argv[1:]])).write(report)


def _forecast(facts: show.Facts) -> None:
    show.how_read(facts)
    show.field("Series", about_series(facts))
    show.field("Model", facts["choice"])
    if facts["backtest"]:
        show.field("Backtest", about_backtest(facts))
        show.figures(backtest_rows(facts["backtest"]))
        show.line()
    show.field("Verdict", facts["verdict"])
    if facts["file"]:
        show.field("Saved", f"{facts['file']}, with {facts['steps']:,} steps")
    show.field("Time", f"{facts['seconds']:.1f} s")


def runs_in_time(model: str) -> bool:
    return any(kind.task == "series" for kind in catalog.kinds_named(model))


def identify(file: Path, request: Request, out: Path | None, report: Path | None, as_json: bool) -> None:
    from neurode.workflows.identifying import identify_file

    result = identify_file(file, request, out)
    show.result(result.facts, _identified, as_json)
    if report:
        from neurode.views.series_reports import plant_page

        plant_page(result, file, request).write(report)


def _errors(facts: show.Facts) -> None:
    show.figures(free_run_rows(facts))
    if "targets" in facts["metrics"]:
        show.figures({f"{name}, free run": each for name, each in facts["metrics"]["targets"].items()})


def _identified(facts: show.Facts) -> None:
    show.how_read(facts)
    order = f"in time order by {facts['clock']!r}" if facts["clock"] else "in the file's order"
    parts = f" in {facts['recordings']:,} recordings" * (facts["recordings"] > 1)
    show.field("Series", f"{facts['rows']:,} steps{parts}, {order}. Inputs: {listing(facts['inputs']) or 'none'}.")
    show.field("Model", facts["choice"])
    show.field("Error", measured_on(facts))
    _errors(facts)
    show.line()
    show.field("Saved", facts["model_file"] + f", refitted on all {facts['rows']:,} steps" * facts["refitted"])
    show.field("Time", f"{facts['seconds']:.1f} s")


def evaluate(
    plant: "SavedPlant", file: Path, reading: Reading, targets: list[str], plot: Path | None, as_json: bool
) -> None:
    _check_picture(plot, [file], [])
    facts, trial = plant.evaluate(file, reading, targets)
    show.result(facts, _evaluation, as_json)
    if plot:
        from neurode.views.series_reports import plant_pictures, write_pictures

        write_pictures(plant_pictures(plant.model, trial), plot)


def _evaluation(facts: show.Facts) -> None:
    show.field("Error", f"on {facts['rows']:,} steps. A free run is given only the first {facts['given']} outputs:")
    _errors(facts)
