"""Maps, resonance and radial networks beside their peers: python benchmarks/prototypes.py DATA [PART ...]"""

import argparse
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, machine, once, print_header, print_row
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import neurode as nd

EPOCHS = 10
VIGILANCE = 0.850001  # at 0.85 some matches are exact, and rounding decides them in artlib


def tables(folder, names):
    """Each table with the number of its rows that are for training."""
    if "letter" in names:
        letter = nd.read_table(folder / "classification" / "letter.csv")
        y = np.unique(letter["target"].to_numpy(str), return_inverse=True)[1]
        yield "letter", np.ascontiguousarray(letter.iloc[:, :-1], np.float64), y, 16_000
    if "digits" in names:
        digits = np.load(folder / "images" / "mnist_12k.npz")
        yield "digits", digits["images"].reshape(-1, 784) / 255, digits["labels"].astype(np.int64), 10_000


def quality(weights, X):
    """The quantisation and the topographic error of any library's map, by scikit-learn."""
    distances, nodes = NearestNeighbors(n_neighbors=2).fit(np.reshape(weights, (-1, X.shape[1]))).kneighbors(X)
    places = np.stack(np.divmod(nodes, len(weights)), axis=2)
    return f"{distances[:, 0].mean():.3f}, {(abs(places[:, 0] - places[:, 1]).max(axis=1) > 1).mean():.1%}"


def online(data):
    from minisom import MiniSom

    print_header("Online map, 20 x 20: µs per step (errors)", "Table", "Passes", "neurode", "MiniSom", "Ratio")
    for name, X, _, _ in data:
        X, passes = (X, EPOCHS) if name == "letter" else (X[:4000], 1)
        peer = MiniSom(20, 20, X.shape[1], sigma=2, learning_rate=0.5, random_seed=0)
        peer.random_weights_init(X)
        same = nd.SOM(init=peer.get_weights().copy(), radius=(2, 2 / 3), rate=(0.5, 0.5 / 3), decay="inverse")
        theirs, steps = once(partial(peer.train, X, passes * len(X), random_order=True))[0], passes * len(X) / 1e6
        for title, model in {"MiniSom's start and schedule": same, "own": nd.SOM((20, 20), solver="online")}.items():
            ours = best_time(partial(model.set_params(max_iter=passes, scale=False, random_state=0).fit, X))[0]
            cells = [(ours, model.weights_), (theirs, peer.get_weights())]
            cells = [f"{seconds / steps:.3g} ({quality(weights, X)})" for seconds, weights in cells]
            print_row(f"{name}, {title}", passes, *cells, f"{theirs / ours:.0f} x")


def batch(data):
    import fastersom
    import python_som

    def by_python_som(X, side):
        peer = python_som.SOM(side, side, X.shape[1], neighborhood_radius=side / 10, random_seed=0)
        peer.weight_initialization("sample", data=X)
        peer.train(X, EPOCHS, "batch")
        return peer.get_weights()

    titles = "neurode, default", f"neurode, {EPOCHS} whole passes", "fastersom", "python-som", "Ratios"
    print_header(f"Batch map: ms per fit (errors). The peers make {EPOCHS} passes", "Map", *titles)
    for name, X, _, _ in data:
        for side in (20, 50):
            make, single = partial(nd.SOM, (side, side), scale=False, random_state=0), X.astype(np.float32)
            first = side / 4
            final = first * (0.65 / first) ** (EPOCHS / (EPOCHS - 1))  # so that its last pass has neurode's radius
            faster = fastersom.SOM(side, side, EPOCHS, first, final, init="sample", random_state=0)
            runs = [partial(make().fit, X), partial(make(max_iter=EPOCHS).fit, X), partial(faster.fit, single)]
            timed = [best_time(run, 5 if side == 20 else 1) for run in runs]
            timed = [(seconds, np.reshape(model.weights_, (side, side, -1))) for seconds, model in timed]
            if name == "letter" or side == 20:
                timed.append((best_time if name == "letter" else once)(partial(by_python_som, X, side)))
            cells = [f"{1000 * seconds:,.0f} ({quality(weights, X)})" for seconds, weights in timed]
            ratios = ", ".join(f"{min(timed[2:], key=lambda pair: pair[0])[0] / ours:.1f} x" for ours, _ in timed[:2])
            print_row(f"{name}, {side} x {side}", *cells, *["not run"] * (4 - len(cells)), ratios)


def artmap(data):
    from artlib import complement_code
    from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP

    print_header("Fuzzy ARTMAP, one pass: ms", "Table", "Work", "neurode", "artlib, C++", "Ratio")
    for name, X, y, split in data:
        split, X = (split, X / 15) if name == "letter" else (4000, X[:5000])
        coded, y = complement_code(X), y[: len(X)]
        ours, theirs = nd.FuzzyARTMAP(VIGILANCE, tracking=1e-10, max_iter=1), FuzzyARTMAP(VIGILANCE, 0.001, 1.0)
        a, b = (
            best_time(partial(ours.fit, X[:split], y[:split]), 2)[0],
            once(partial(theirs.fit, coded[:split], y[:split]))[0],
        )
        cells = f"{1000 * a:,.0f} ({ours.n_categories_:,})", f"{1000 * b:,.0f} ({len(theirs.module_a.W):,})"
        print_row(name, f"fit {split:,} rows (categories)", *cells, f"{b / a:.0f} x")
        timed = best_time(partial(ours.predict, X[split:]), 2), once(partial(theirs.predict, coded[split:]))
        cells = [f"{1000 * seconds:,.0f} ({(answers == y[split:]).mean():.1%})" for seconds, answers in timed]
        print_row(name, f"predict {len(X) - split:,} (accuracy)", *cells, f"{timed[1][0] / timed[0][0]:.0f} x")


def numpy_means(queries, rows, values, sigma, dtype, leave_out=False):
    """The kernel mean in blocks that stay in the cache, one to a core, with every step in place."""
    centre = rows.mean(axis=0)
    queries, rows, values = (
        each.astype(dtype) for each in ((queries - centre) / sigma, (rows - centre) / sigma, values)
    )
    halves, size = 0.5 * np.einsum("ij,ij->i", rows, rows), 32 if rows.shape[1] < 100 else 256

    def block(start):
        logs = queries[start : start + size] @ rows.T
        logs -= halves
        if leave_out:
            np.fill_diagonal(logs[:, start:], -np.inf)
        logs -= logs.max(axis=1, keepdims=True)
        np.exp(np.maximum(logs, -60, out=logs), out=logs)  # denormal numbers would slow it down
        return logs @ values / logs.sum(axis=1, keepdims=True)

    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        return np.concatenate(list(pool.map(block, range(0, len(queries), size))))


def kernels(data):
    print_header(
        "Predicting: ms (largest difference from float64)", "Work", "neurode", "NumPy, float64", "float32", "Ratios"
    )
    for name, X, y, split in data:
        for kind, values in {nd.GRNN: y[:split, None] * 1.0, nd.PNN: np.eye(y.max() + 1)[y[:split]]}.items():
            model = kind(sigma=1.0 if name == "letter" else 1.3).fit(X[:split], y[:split])
            plain = partial(numpy_means, X[split:], X[:split], values, model.sigma)
            ours = partial(model.predict if kind is nd.GRNN else model.predict_proba, X[split:])
            timed = [best_time(run, 3) for run in (ours, partial(plain, np.float64), partial(plain, np.float32))]
            gaps = [abs(answers.ravel() - timed[1][1].ravel()).max() for _, answers in timed]
            cells = [
                f"{1000 * seconds:.0f}" + f" ({gap:.0e})" * bool(gap)
                for (seconds, _), gap in zip(timed, gaps, strict=True)
            ]
            print_row(
                f"{kind.__name__}, {name}", *cells, ", ".join(f"{each / timed[0][0]:.1f} x" for each, _ in timed[1:])
            )


def search(data):
    print_header("GRNN's fit on 10,000 rows: s", "Table", "neurode", "One NumPy pass, float64", "float32", "Passes")
    for name, X, y, _ in data:
        X, y = X[:10_000], y[:10_000] * 1.0
        ours = best_time(partial(nd.GRNN(random_state=0).fit, X, y), 1)[0]
        passes = [best_time(partial(numpy_means, X, X, y[:, None], 1.0, kind, True), 1)[0] for kind in ("f8", "f4")]
        print_row(
            name, *(f"{each:.2f}" for each in (ours, *passes)), ", ".join(f"{ours / each:.1f}" for each in passes)
        )


def accuracy(data):
    print_header("Defaults", "Table", "Model", "Accuracy", "Fit, s", "Prototypes")
    for name, X, y, split in data:
        for kind in (nd.PNN, nd.LVQ, nd.FuzzyARTMAP, nd.RBFClassifier):
            kind(random_state=0).fit(X[:1500], y[:1500])  # loads the kernels
            seconds, model = once(partial(kind(random_state=0).fit, X[:split], y[:split]))
            cells = f"{model.score(X[split:], y[split:]):.1%}", f"{seconds:.2f}", f"{len(model.fitted_.prototypes):,}"
            print_row(name, kind.__name__, *cells)


def memory(_):
    print_header("Fit and predict on 16 uniform columns", "Model", "Rows", "MB beyond the data", "s")
    X = np.random.default_rng(0).random((2_000_000, 16))
    for model, rows in [(nd.SOM(), len(X)), (nd.SOM(solver="online"), len(X)), (nd.GRNN(), 100_000)]:
        y = X[:rows, :3].sum(axis=1)
        model.fit(X[:20_000], y[:20_000])
        tracemalloc.start()
        seconds = once(lambda: model.fit(X[:rows], y).predict(X[:rows]))[0]  # noqa: B023
        print_row(model, f"{rows:,}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}", f"{seconds:.1f}")
        tracemalloc.stop()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (online, batch, artmap, kernels, search, accuracy, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with classification/letter.csv and images/mnist_12k.npz")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--tables", nargs="+", default=["letter", "digits"])
    options = parser.parse_args()
    print(machine())
    for part in options.parts:
        parts[part](tables(options.data, options.tables))
