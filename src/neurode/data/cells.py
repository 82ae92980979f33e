"""What the text in a column's cells means."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from neurode.data.columns import GAP_WORDS, as_numbers, is_numeric, tidy
from neurode.errors import InputError

_ORNAMENTS = re.compile(r"[$€£¥%\s]|(?<=\d)['’](?=\d{3})")
_PLAIN = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}({1}\d{{3}})+({0}\d*)?"
_POINT, _COMMA = (re.compile(f"{_PLAIN}|{_GROUPED}".format(*marks)) for marks in ((r"\.", ","), (",", r"\.")))


def _bare(cell: str) -> str:
    """A number without its currency sign, percent sign and spaces."""
    return re.sub(r"^\((.*)\)$", r"-\1", _ORNAMENTS.sub("", cell).replace("−", "-"))


def looks_numeric(cell: str) -> bool:
    return bool(_POINT.fullmatch(_bare(cell)) or _COMMA.fullmatch(_bare(cell)))


def interpret(cells: Any, separator: str, as_labels: bool = False) -> Any:
    """A column of text as numbers if that is what it holds, and otherwise as labels."""
    if not as_labels:
        with suppress(pa.ArrowInvalid):
            return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False), cells.index)
    codes, distinct = pd.factorize(cells)
    texts = [cell.strip() for cell in distinct]
    if not as_labels:
        plain = pd.Series(
            np.array(_plain_numbers(texts, separator, cells.name), object)[codes], cells.index, name=cells.name
        )
        if is_numeric(plain):
            return pd.Series(as_numbers(plain), cells.index)
    return pd.Series(np.array(_one_spelling(texts, np.bincount(codes)), object)[codes], cells.index, dtype="string")


def _plain_numbers(texts: list[str], separator: str, name: str) -> list[str]:
    """Respell the numbers among `texts` with a decimal point and no grouping."""
    bare = [_bare(text) for text in texts]
    point, comma = ([bool(form.fullmatch(text)) for text in bare] for form in (_POINT, _COMMA))
    if (
        sum(point) == sum(comma)
        and separator not in ",;"
        and (unclear := [text for text, ok in zip(bare, comma, strict=True) if ok and "," in text])
    ):
        raise InputError(
            f"In column {name!r}, the comma in {unclear[0]} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no grouping."
        )
    fits, marks = (
        (comma, {44: ".", 46: None}) if (sum(comma), separator == ";") > (sum(point), False) else (point, {44: None})
    )
    return [number.translate(marks) if ok else text for text, number, ok in zip(texts, bare, fits, strict=True)]


def _one_spelling(texts: list[str], counts: Any) -> list[str | None]:
    """Labels that differ only in case or spacing take their most frequent spelling. Single letters keep their case."""
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        totals[text] += count
    usual = {tidy(text): text for text, _ in reversed(totals.most_common())}
    blank = GAP_WORDS - {"na", "none", "-", "missing"}  # these four are also real categories
    return [None if tidy(text) in blank else text if len(text) == 1 else usual[tidy(text)] for text in texts]
