"""Recurrent layers: an epoch beside PyTorch and JAX, outputs beside PyTorch's, and how time grows with length.

python benchmarks/recurrent.py [epochs] [agreement] [lengths] [answers] [defaults] [--cell gru] [--batch 32]
"""

import argparse
from functools import partial

import numpy as np
from common import best_time, machine, once, print_header, print_row
from recurrent_peers import EPOCHS, LIBRARIES, UNITS, torch_cell
from scipy import signal
from sklearn.datasets import load_digits

import neurode as nd

SEQUENCES, STEPS, FEATURES = 2048, 50, 3
CELLS = ("elman", "gru", "lstm")


def task(count=SEQUENCES, steps=STEPS):
    """The target is a fading sum of one input, bent, plus another input from a few steps back."""
    X = np.random.default_rng(0).standard_normal((count, steps, FEATURES), np.float32)
    y = np.tanh(X[..., 0] @ 0.85 ** np.arange(steps)[::-1] / 2) + 0.5 * X[:, -4, 1]
    return X, ((y - y.mean()) / y.std()).astype(np.float32)


def epochs(options):
    title = f"One Adam epoch: {SEQUENCES:,} sequences of {STEPS} steps, {UNITS} units; ms (loss after {EPOCHS} epochs)"
    print_header(title, "Cell, batch", *LIBRARIES, "PyTorch / neurode", "JAX / neurode")
    for cell in options.cell or CELLS:
        for batch in options.batch or (32, 128):
            runs = (library(cell, *task(), batch) for library in LIBRARIES.values())
            best = [min(best_time(run, repeats=3) for run in each) for each in runs]
            cells = (f"{1000 * seconds / EPOCHS:.1f} ({loss:.4f})" for seconds, loss in best)
            print_row(f"{cell}, {batch}", *cells, *(f"{seconds / best[0][0]:.1f}" for seconds, _ in best[1:]))


def from_torch(cell, values):
    """One layer's weights in neurode's layout, from PyTorch's four arrays."""
    W, U, b, a = (value.detach().numpy() for value in values)
    return np.vstack([U.T, a, W.T, b] if cell == "gru" else [U.T, W.T, a + b]).ravel()


def agreement(options):
    import torch

    print_header("Two stacked layers with PyTorch's weights: largest difference", "Cell", "Type", "Outputs", "Gradient")
    X, y = task(64)[0], np.random.default_rng(1).normal(size=(64, STEPS, UNITS))
    for cell in options.cell or CELLS:
        for dtype in ("float32", "float64"):
            torch.manual_seed(0)
            theirs = torch_cell(cell, FEATURES, num_layers=2, batch_first=True, dtype=getattr(torch, dtype))
            ours = nd.Network(f"{cell}({UNITS}) " * 2, FEATURES, dtype=dtype)
            ours.weights = np.concatenate([from_torch(cell, layer) for layer in theirs.all_weights])
            outputs = theirs(torch.from_numpy(X.astype(dtype)))[0]
            (0.5 * (outputs - torch.from_numpy(y)) ** 2).sum(axis=2).mean().backward()
            # One bias stands for PyTorch's two, except in the GRU, and has the gradient of either.
            slopes = [
                [*(each.grad for each in layer[:3]), layer[3].grad * (cell == "gru")] for layer in theirs.all_weights
            ]
            gradient = np.concatenate([from_torch(cell, layer) for layer in slopes])
            differences = [ours.scan(x)[0] for x in X] - outputs.detach().numpy(), ours.gradient(X, y) - gradient
            print_row(cell, dtype, *(f"{abs(each).max():.0e}" for each in differences))


def lengths(options):
    print_header("A GRU epoch on 400,000 steps in all", "Sequences", "ms", "Padded to the longest, steps")
    random, total = np.random.default_rng(0), 400_000
    spread = random.lognormal(0, 1, 8000)
    cases = {
        "8,000 of 50 steps": ([50] * 8000, False),
        "8,000 of log-normal lengths": (np.maximum(spread * total / spread.sum(), 1).round().astype(int), False),
        "7,000 of 50 steps and 10 of 5,000": ([50] * 7000 + [5000] * 10, False),
        "8,000 of 50 steps, a target at each": ([50] * 8000, True),
        "One, a target at each step, truncated at 100": ([total], True),
    }
    for name, (sizes, per_step) in cases.items():
        X = [random.standard_normal((size, FEATURES), np.float32) for size in sizes]
        y = [x[:, 0] if per_step else x[-1, 0] for x in X]
        seconds, _ = best_time(LIBRARIES["neurode"]("gru", X, y, 32)[0], repeats=3)
        print_row(name, f"{1000 * seconds / EPOCHS:.0f}", f"{max(sizes) * len(sizes):,}")


def answers(options):
    import torch

    print_header("Answering with a GRU", "Work", "neurode's estimator", "its network", "PyTorch")
    (X, y), calls = task(10_000), 2000
    model = nd.RecurrentRegressor("gru", UNITS, solver="adam", max_iter=1, early_stopping=False).fit(X, y)
    network, theirs, inputs = model.networks_[0], torch_cell("gru", FEATURES), torch.from_numpy(X.swapaxes(0, 1).copy())
    one = torch.nn.GRUCell(FEATURES, UNITS)

    def live(step, x):
        state = None
        for _ in range(calls):
            _, state = step(x, state)

    with torch.inference_mode():
        runs = lambda: model.predict(X), lambda: network(X), lambda: [theirs(part) for part in inputs.split(1000, 1)]
        print_row(f"{len(X):,} sequences of {STEPS} steps", *(f"{1000 * best_time(run)[0]:.0f} ms" for run in runs))
        steps = (model.step, X[0, 0]), (network.scan, X[0, 0]), (lambda x, h: (None, one(x, h)), inputs[0, :1])
        times = (best_time(lambda pair=pair: live(*pair))[0] for pair in steps)
        print_row("One step of a live signal", *(f"{1e6 * seconds / calls:.1f} µs" for seconds in times))


def _adding(random):
    """Add the two marked numbers among 100 (Hochreiter and Schmidhuber, 1997)."""
    X = np.stack([random.random((2000, 100)), np.zeros((2000, 100))], axis=2)
    for half in (0, 50):
        X[np.arange(2000), half + random.integers(50, size=2000), 1] = 1
    return X, X.prod(axis=2).sum(axis=1)


def _plant(random):
    """A saturating input, a resonance, and a bent output."""
    inputs = np.repeat(random.normal(size=4000), 5)
    level = signal.lfilter([0.05], [1, -1.7, 0.75], np.tanh(inputs))
    return [inputs], [level + 0.3 * level**2]


def defaults(options):
    print_header("Default settings", "Task", "Fit, s", "Score on new sequences")
    random, digits = np.random.default_rng(0), load_digits()
    halves = [(digits.images[start::2], digits.target[start::2]) for start in (0, 1)]
    cases = {
        "Adding problem, 2,000 of 100 steps (R²)": (nd.RecurrentRegressor, _adding(random), _adding(random)),
        "Nonlinear plant, one recording of 20,000 steps (R²)": (nd.RecurrentRegressor, _plant(random), _plant(random)),
        "Digits read row by row, 899 of 8 steps (accuracy)": (nd.RecurrentClassifier, *halves),
    }
    for name, (kind, training, test) in cases.items():
        kind(max_iter=1).fit(*training)  # loads the kernels
        seconds, model = once(partial(kind(random_state=0).fit, *training))
        print_row(name, f"{seconds:.1f}", f"{model.score(*test):.5f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (epochs, agreement, lengths, answers, defaults)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--cell", action="append", choices=CELLS)
    parser.add_argument("--batch", action="append", type=int)
    options = parser.parse_args()
    print(machine())
    for name in options.parts or parts:
        parts[name](options)
