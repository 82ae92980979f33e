"""A table that has been read, what is asked of it, and the Python that asks the same."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from neurode import catalog
from neurode.data.sheets import Sheet
from neurode.errors import InputError
from neurode.reading import Reading
from neurode.studio.pages.table.files import Upload
from neurode.studio.readouts import arguments
from neurode.workflows.forecasting import ForecastQuestion, Series, read_series
from neurode.workflows.request import Request
from neurode.workflows.series import find_clock
from neurode.workflows.study import Study

FAMILIES = {
    "mlp": "Tuned committee",
    "rbf": "Radial basis network",
    "grnn": "General regression network",
    "pnn": "Probabilistic network",
    "lvq": "Vector quantiser",
    "artmap": "Fuzzy ARTMAP",
    "perceptron": "Perceptron",
    "adaline": "Adaline",
}
MOST_CELLS_UNWATCHED = 100_000  # for the families that report no progress, and so cannot be stopped

# What the page calls the options that messages name.
LABELS = {
    "target": "Target",
    "steps": "Steps ahead",
    "task": "The target is",
    "ignore": "Leave out",
    "keep": "Keep",
    "categorical": "Read as labels",
    "group": "Group rows by",
    "split": "Hold out",
    "sheet": "Sheet",
    "encoding": "Encoding",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "dates": "Order of dates",
    "missing": "Codes for gaps",
}


def in_page_terms(message: str) -> str:
    return re.sub(
        r"(?<!\S)--([a-z]+)\b", lambda found: f"“{LABELS[found[1]]}”" if found[1] in LABELS else found[0], message
    )


@dataclass(frozen=True)
class Question:
    upload: Upload
    sheet: Sheet
    request: Request
    forecasts: bool = False
    steps: int = 12

    @classmethod
    def about(cls, upload: Upload, reading: Reading) -> Self:
        """The likeliest question: about the last column, and its future if the table has nothing else but times."""
        sheet = upload.read(reading)
        targets, width = list(sheet.targets or sheet.cells.columns[-1:]), sheet.cells.shape[1]
        question = cls(upload, sheet, Request(targets, reading=reading))
        with suppress(InputError):  # which `study` will raise again, where it can be shown
            series = width == 1 or (width == 2 and find_clock(sheet, targets, []) is not None)
            return replace(question, forecasts=series)
        return question

    def but(self, **changes: Any) -> Self:
        return replace(self, request=replace(self.request, **changes))

    @property
    def columns(self) -> list[str]:
        return list(self.sheet.cells.columns)

    @cached_property
    def study(self) -> Study:
        return Study.of(self.sheet, self.request)

    @cached_property
    def series(self) -> Series:
        return read_series(self.sheet, ForecastQuestion(self.request, self.steps))

    @property
    def families(self) -> dict[str, str]:
        able = {kind.family for kind in catalog.KINDS if kind.task == self.study.task.kind}
        small = self.study.examples.X.size <= MOST_CELLS_UNWATCHED
        return {name: title for name, title in FAMILIES.items() if name == "mlp" or (small and name in able)}

    def command(self) -> str:
        """The command that gives all that the page does."""
        command = " ".join(self.request.command(Path(self.upload.name)).splitlines())
        if self.forecasts:
            return command.replace("train", f"forecast --steps {self.steps}", 1).replace(" --model mlp", "")
        return command

    def python(self) -> str:
        request = self.request
        reading = {name: value for name, value in vars(request.reading).items() if value not in (None, ())}
        reading |= {"categorical": request.categorical} if request.categorical else {}
        read = ", ".join(filter(None, [repr(self.upload.name), arguments(reading)]))
        return f"import neurode as nd\n\ntable = nd.read_table({read})\n" + (
            self._forecasting() if self.forecasts else self._training()
        )

    def _forecasting(self) -> str:
        series, targets = self.series, self.request.targets
        order = f"table = table.dropna(subset={series.clock!r}).sort_values({series.clock!r}, kind='stable')\n"
        lacking = "# The file lacks some steps. Add empty rows for them, as the command does.\n"
        inputs = f", past[{series.inputs!r}]" * bool(series.inputs)
        ahead = f"{self.steps}" + f", ahead[{series.inputs!r}]" * bool(series.inputs)
        return f"""{order * bool(series.clock)}{lacking * series.past.lines.hasnans}\
end = table.index.get_loc(table[{targets!r}].last_valid_index()) + 1
past, ahead = table.iloc[:end], table.iloc[end : end + {self.steps}]
model = nd.NARX(horizon={self.steps}, random_state=0).fit(past[{targets!r}]{inputs})
print(model.forecast({ahead}))
low, high = model.forecast_interval({ahead}, coverage=0.9)

# With the dates, the backtest and the report:
# {self.command()} --report report.html"""

    def _training(self) -> str:
        request, study = self.request, self.study
        targets, inputs = study.task.targets, list(study.examples.X)
        unused = [name for name in self.columns if name not in inputs]
        y = (
            f"table[{targets!r}].idxmax(axis=1)"
            if study.task.one_hot
            else f"table[{targets if targets[1:] else targets[0]!r}]"
        )
        kind = catalog.find(request.model, study.task.kind)
        seed = {"random_state": 0} if "random_state" in kind.load()().get_params() else {}
        return f"""table = table.dropna(subset={targets!r})
X, y = table.drop(columns={unused!r}), {y}
model = nd.{kind.name}({arguments(request.settings | seed)}).fit(X, y)
print(model.predict(X.head()))
nd.save(model, {self.upload.stem + ".nrd"!r})

# With the error on held-out rows, and the report:
# {self.command()} --report report.html"""
