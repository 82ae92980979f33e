"""Test error and fitting time of the default model beside its peers, all with their default settings.

The error is RMSE for regression, and the share of wrong answers for classification.
"""

import argparse
import json
import logging
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from sklearn import ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import neurode as nd

MODELS = ["neurode", "RealMLP", "scikit-learn MLP", "boosting", "extra trees"]


def predict_realmlp(kind, X, y, X_test):
    import pytabkit

    logging.disable(logging.WARNING)
    text = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    X, X_test = (frame.fillna(X.median(numeric_only=True)).astype(text) for frame in (X, X_test))
    model = getattr(pytabkit, f"RealMLP_TD_{kind}")(random_state=0, device="cpu", n_threads=os.cpu_count())
    return model.fit(X, y.to_numpy()).predict(X_test)


def predict(name, kind, X, y, X_test):
    if name == "neurode":
        return getattr(nd, f"MLP{kind}")(random_state=0).fit(X, y).predict(X_test)
    if name == "RealMLP":
        return predict_realmlp(kind, X, y, X_test)
    if name == "boosting":
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    elif name == "extra trees":
        model = getattr(ensemble, f"ExtraTrees{kind}")(random_state=0, n_jobs=-1)
    else:
        model = getattr(neural_network, f"MLP{kind}")(random_state=0)
        model = TransformedTargetRegressor(model, transformer=StandardScaler()) if kind == "Regressor" else model
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model).fit(X, y).predict(X_test)


def measure(name, table, split):
    X, y, X_test, y_test = split
    start = time.perf_counter()
    guesses = np.ravel(predict(name, "Classifier" if table.classify else "Regressor", X, y, X_test))
    error = np.mean(guesses != y_test.to_numpy()) if table.classify else np.sqrt(np.mean((guesses - y_test) ** 2))
    return {"error": float(error), "seconds": time.perf_counter() - start}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder that holds regression/ and classification/"
    )
    parser.add_argument("--tables", nargs="+", default=tables.DEVELOPMENT + tables.UNSEEN)
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--splits", type=int, help="use at most this many splits of each table")
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps the peers' results from run to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    kept = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    records = []
    for table_name in options.tables:
        table = tables.load(table_name, options.data)
        for number, split in enumerate(table.splits(options.splits)):
            for name in options.models:
                key = f"{table_name}/{number}/{name}"
                result = kept.get(key) or measure(name, table, split)
                records.append({"table": table_name, "model": name, **result})
                if options.peers and name != "neurode":
                    kept[key] = result
                    options.peers.write_text(json.dumps(kept))
    means = pd.DataFrame(records).groupby(["table", "model"], sort=False).mean()
    errors, seconds = (means[column].unstack().loc[options.tables, options.models] for column in ("error", "seconds"))
    errors.loc["mean rank"] = errors.rank(axis=1).mean()
    if len(options.models) > 1:
        errors["first / best other"] = errors.iloc[:, 0] / errors.iloc[:, 1:].min(axis=1)
    print(f"Error\n{errors.to_markdown(floatfmt='.4g')}\n\nSeconds\n{seconds.to_markdown(floatfmt='.2f')}")


if __name__ == "__main__":
    main()
