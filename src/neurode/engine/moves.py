"""Kernels that move numbers between tables, which hold a row per line, and panels, which hold a feature per line."""

from neurode.engine.jit import Pointer, kernel
from neurode.engine.vectors import Code, Vector, Word, vector_kernel


@kernel
def pick(
    rows: Pointer,
    weights: Pointer,
    size: int,
    used: int,
    offset: int,
    cursor: Pointer,
    order: Pointer,
    table: Pointer,
    weighted: int,
) -> None:
    """Take `used` row numbers from `order`, starting `offset` past the cursor, with their weights.

    Lanes left over repeat a real row with weight 0, so they stay finite and count for nothing.
    """
    first, end = cursor[0] + offset, cursor[1]
    real = max(min(used, end - first), 0)
    for lane in range(real):
        rows[lane] = order[first + lane]
        weights[lane] = 1
    for lane in range(real, size):
        rows[lane] = order[end - 1]
        weights[lane] = 0
    if weighted:
        for lane in range(real):
            weights[lane] = table[rows[lane]]


def _transposed(square: list[Vector]) -> list[Vector]:
    """Interleaving the two halves, once for each bit of the size, transposes a square."""
    size, half = len(square), len(square) // 2
    zipped = [lane // 2 + size * (lane % 2) for lane in range(2 * size)]
    for _ in range(size.bit_length() - 1):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [upper.shuffle(lower, part) for upper, lower in pairs for part in (zipped[:size], zipped[size:])]
    return square


@vector_kernel
def gather_squares(code: Code, panel: Word, table: Word, rows: Word, count: Word, width: Word, down: Word) -> None:
    """``panel = table[rows].T``, where `count` rows fill whole vectors."""
    whole = width & -code.lanes
    with code.loop(0, count, code.lanes) as first:
        lines = [table + (rows + first + lane).read() * down for lane in range(code.lanes)]
        with code.loop(0, whole, code.lanes) as left:
            for line in lines:
                code.prefetch(line + left + 4 * code.lanes)
            for lane, column in enumerate(_transposed([code.load(line + left) for line in lines])):
                code.store(panel + (left + lane) * count + first, column)
        with code.when(width > whole):
            for lane, column in enumerate(_transposed([code.load(line + whole, width - whole) for line in lines])):
                with code.when(width - whole > lane):
                    code.store(panel + (whole + lane) * count + first, column)


@kernel
def gather_numbers(panel: Pointer, table: Pointer, rows: Pointer, count: int, width: int, down: int) -> None:
    """``panel = table[rows].T``, for one row, very few columns, or a table of another type."""
    if count == 1:
        start = rows[0] * down
        for column in range(width):
            panel[column] = table[start + column]
    else:
        for column in range(width):
            for lane in range(count):
                panel[column * count + lane] = table[rows[lane] * down + column]


@kernel
def gather_sparse(
    panel: Pointer, values: Pointer, columns: Pointer, starts: Pointer, rows: Pointer, count: int, width: int
) -> None:
    """``panel = table[rows].T``, for a table in compressed sparse rows."""
    for at in range(width * count):
        panel[at] = 0
    for lane in range(count):
        for at in range(starts[rows[lane]], starts[rows[lane] + 1]):
            panel[columns[at] * count + lane] += values[at]


@kernel
def scatter(table: Pointer, panel: Pointer, count: int, width: int, cursor: Pointer) -> None:
    """Write a panel into `table` as rows, from the cursor on."""
    first = cursor[0]
    real = min(count, cursor[1] - first)
    for column in range(width):
        for lane in range(real):
            table[(first + lane) * width + column] = panel[column * count + lane]


@kernel
def look_up(values: Pointer, table: Pointer, width: int, cursor: Pointer) -> None:
    """Copy the line of `table` that belongs to the current pass."""
    for column in range(width):
        values[column] = table[cursor[2] * width + column]


@kernel
def column_maxima(maxima: Pointer, panel: Pointer, height: int, count: int) -> None:
    for lane in range(count):
        maxima[lane] = panel[lane]
    for line in range(1, height):
        for lane in range(count):
            maxima[lane] = max(maxima[lane], panel[line * count + lane])
