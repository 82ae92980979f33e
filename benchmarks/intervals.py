"""How often the default model's intervals cover the test rows, averaged over each table's splits."""

import argparse
from pathlib import Path

import numpy as np
import tables
from common import print_header, print_row

import neurode as nd

LEVELS = (0.5, 0.8, 0.9, 0.95)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds regression/")
    parser.add_argument(
        "--tables", nargs="+", default=["concrete", "energy", "kin8nm", "college", "carseats", "car_prices", "diamonds"]
    )
    options = parser.parse_args()
    print_header("Coverage", "Table", *(f"{level:.0%}" for level in LEVELS))
    for name in options.tables:
        table, covered = tables.load(name, options.data), []
        for X, y, X_test, y_test in table.splits(20 if len(table.X) < 5000 else 3):
            model = nd.MLPRegressor(random_state=0).fit(X, y)
            covered.append([y_test.between(*model.predict_interval(X_test, level)).mean() for level in LEVELS])
        print_row(name, *(f"{100 * share:.1f}" for share in np.mean(covered, axis=0)))
