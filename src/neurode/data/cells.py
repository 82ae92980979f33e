"""What the text in a column's cells means."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from neurode.data.columns import GAP_WORDS, as_numbers, is_numeric, tidy
from neurode.errors import InputError

SAMPLE_CELLS = 20_000
_ORNAMENTS = re.compile(r"[$€£¥%\s]|(?<=\d)['’](?=\d{3})")
_WITH_UNIT = re.compile(r"([-+]?[\d.,]*\d)\s?([A-Za-zµΩ°][A-Za-z/²³]{0,5})")
_PLAIN = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}({1}\d{{3}})+({0}\d*)?"
_POINT, _COMMA = (re.compile(f"{_PLAIN}|{_GROUPED}".format(*marks)) for marks in ((r"\.", ","), (",", r"\.")))


def _bare(cell: str) -> str:
    """A number without its currency sign, percent sign and spaces."""
    return re.sub(r"^\((.*)\)$", r"-\1", _ORNAMENTS.sub("", cell).replace("−", "-"))


def looks_numeric(cell: str) -> bool:
    return bool(_POINT.fullmatch(_bare(cell)) or _COMMA.fullmatch(_bare(cell)))


def _own_mark(texts: Iterable[str]) -> str:
    """The decimal mark that some cells prove, or "" if they are not mostly numbers or either mark would do."""
    bare = [_bare(text) for text in texts if tidy(text) not in GAP_WORDS]
    point, comma = (sum(bool(form.fullmatch(text)) for text in bare) for form in (_POINT, _COMMA))
    return "" if point == comma or 2 * max(point, comma) <= len(bare) else "." if point > comma else ","


def decimal_mark(cells: Any) -> str:
    """The decimal mark that most columns of a table prove, or ""."""
    sample = cells.head(max(SAMPLE_CELLS // cells.shape[1], 5))
    votes = Counter(_own_mark(set(column)) for column in sample.to_numpy().T)
    return "" if votes["."] == votes[","] else "." if votes["."] > votes[","] else ","


def interpret(cells: Any, separator: str, mark: str, as_labels: bool = False) -> Any:
    """A column of text as numbers if that is what it holds, and otherwise as labels. `mark` is the table's."""
    if not as_labels and mark != ",":
        with suppress(pa.ArrowInvalid):
            numbers = pa.array(cells.mask(cells == "")).cast(pa.float64())
            return pd.Series(numbers.to_numpy(zero_copy_only=False), cells.index)
    codes, distinct = pd.factorize(cells)
    texts = [cell.strip() for cell in distinct]
    if not as_labels:
        figures = _without_unit(texts)
        mark = _own_mark(figures) or mark or _likely_mark(figures, separator, cells.name)
        plain = pd.Series(
            np.array([_plain(text, mark) for text in figures], object)[codes], cells.index, name=cells.name
        )
        if is_numeric(plain):
            return pd.Series(as_numbers(plain), cells.index)
    return pd.Series(np.array(_one_spelling(texts, np.bincount(codes)), object)[codes], cells.index, dtype="string")


def _without_unit(texts: list[str]) -> list[str]:
    """Drop a unit, as in "39.1 mm", if no cell has another."""
    matches = [_WITH_UNIT.fullmatch(text) for text in texts]
    if len({match[2] for match in matches if match}) != 1 or 2 * sum(map(bool, matches)) < len(texts):
        return texts
    return [match[1] if match else text for match, text in zip(matches, texts, strict=True)]


def _likely_mark(texts: list[str], separator: str, name: str) -> str:
    """Where nothing in the table proves a mark, 1.234 is a fraction, and the separator speaks for 1,234."""
    unclear = [text for text in texts if "," in text and looks_numeric(text)]
    if unclear and separator not in ",;":
        raise InputError(
            f"In column {name!r}, the comma in {unclear[0]} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no grouping."
        )
    return "," if unclear and separator == ";" else "."


def _plain(text: str, mark: str) -> str:
    """A number with a decimal point and no grouping. Other text stays as it is."""
    number, (form, grouping) = _bare(text), (_POINT, ",") if mark == "." else (_COMMA, ".")
    return number.replace(grouping, "").replace(",", ".") if form.fullmatch(number) else text


def _one_spelling(texts: list[str], counts: Any) -> list[str | None]:
    """Labels that differ only in case or spacing take their most frequent spelling. Single letters keep their case."""
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        totals[text] += count
    usual = {tidy(text): text for text, _ in reversed(totals.most_common())}
    blank = GAP_WORDS - {"na", "none", "-", "missing"}  # these four are also real categories
    return [None if tidy(text) in blank else text if len(text) == 1 else usual[tidy(text)] for text in texts]
