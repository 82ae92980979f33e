"""Which columns a model leans on."""

import numpy as np

from neurode.data.encoding import Encoding, Table, take_rows
from neurode.engine.cpu import Array
from neurode.engine.threads import Team
from neurode.training.committee import Committee

WORK = 2e10  # rows times columns times weights: a fraction of a second
FEWEST_ROWS, MOST_ROWS = 64, 2000


def importances(committee: Committee, encoding: Encoding, table: Table, threads: int) -> Array:
    """Each column's share of the squared change in the outputs when one column at a time is shuffled."""
    columns, random = len(encoding.categories), np.random.default_rng(0)
    affordable = WORK / columns / sum(member.network.weights.size for member in committee.members)
    sample = random.permutation(table.shape[0])[: int(np.clip(affordable, FEWEST_ROWS, MOST_ROWS))]
    inputs, sources = encoding.encoded(take_rows(table, sample), committee.dtype), encoding.sources()
    inputs = np.tile(inputs, (-(-FEWEST_ROWS * 4 // len(inputs)) if len(inputs) < FEWEST_ROWS else 1, 1))
    usual, others = committee(inputs), inputs[random.permutation(len(inputs))]

    def change(column: int) -> float:
        return float(((committee(np.where(sources == column, others, inputs)) - usual) ** 2).sum())

    with Team(threads) as team:
        changes = np.array(team.map(change, range(columns)))
    return changes / (changes.sum() or 1)
