"""The perceptron, the Adaline and the Hopfield network beside their peers, and each storage rule's capacity."""

import math
import subprocess
import sys
import warnings

import numpy as np
from common import best_time, machine, print_header, print_row
from sklearn import linear_model

import neurode as nd

EPOCHS, ROWS = 20, 100_000


def compare(title, ours, theirs, per=1):
    (our_time, our_result), (their_time, their_result) = ours, theirs
    cells = f"{1000 * our_time / per:.3g} ({our_result:.3g})", f"{1000 * their_time / per:.3g} ({their_result:.3g})"
    print_row(title, *cells, f"{their_time / our_time:.1f} x")


def fitted(model, X, y):
    return best_time(lambda: model.fit(X, y))[0], model.score(X, y)


def linear():
    print_header(
        f"ms per epoch of a {EPOCHS}-epoch fit on {ROWS:,} rows (accuracy or R²)",
        "Model",
        "neurode",
        "scikit-learn",
        "Ratio",
    )
    fixed = {"max_iter": EPOCHS, "tol": None, "shuffle": False, "penalty": None}
    for width in (20, 500):
        random = np.random.default_rng(0)
        X = random.normal(size=(ROWS, width))
        y = X @ random.normal(size=width) / math.sqrt(width) + 0.1 * random.normal(size=ROWS)
        ours, theirs = nd.Perceptron(max_iter=EPOCHS), linear_model.Perceptron(**fixed)
        compare(f"Perceptron, {width} features", fitted(ours, X, y > 0), fitted(theirs, X, y > 0), EPOCHS)
        ours, theirs = (
            nd.Adaline(max_iter=EPOCHS, tol=None),
            linear_model.SGDRegressor(learning_rate="constant", eta0=0.1 / width, **fixed),
        )
        compare(f"Adaline, {width} features", fitted(ours, X, y), fitted(theirs, X, y), EPOCHS)


def noisy(patterns, share, random):
    return np.where(random.random(patterns.shape) < share, -patterns, patterns)


def hopfield():
    from hopfieldnetwork import HopfieldNetwork

    print_header(
        "Hopfield, 1,024 units, 60 patterns: ms (share of bits right)", "Work", "neurode", "hopfieldnetwork", "Ratio"
    )
    random = np.random.default_rng(0)
    patterns = random.choice(np.array([-1, 1], np.int8), (60, 1024))
    probes = noisy(patterns, 0.1, random)

    def store():
        peer = HopfieldNetwork(N=1024)
        peer.train_pattern(patterns.T)
        return peer

    def recall(probe):
        peer.set_initial_neurons_state(probe.copy())
        peer.update_neurons(0, "async", run_max=True)
        return peer.S

    (our_time, memory), (their_time, peer) = best_time(lambda: nd.Hopfield("hebb").fit(patterns)), best_time(store)
    print_row(
        "storing by Hebb's rule", f"{1000 * our_time:.3g}", f"{1000 * their_time:.3g}", f"{their_time / our_time:.1f} x"
    )
    theirs = best_time(lambda: np.mean([recall(probe) for probe in probes] == patterns))
    compare(
        "a recall, 60 probes in one call", best_time(lambda: np.mean(memory.recall(probes) == patterns)), theirs, 60
    )
    compare(
        "a recall, one probe in each call",
        best_time(lambda: np.mean([memory.recall(probe) for probe in probes] == patterns)),
        theirs,
        60,
    )


LARGE = """
import resource, numpy as np, neurode as nd
patterns = np.random.default_rng(0).random((500, 10_000)) < 0.5
assert (nd.Hopfield().fit(patterns).recall(patterns[:20] ^ (np.arange(10_000) < 1000)) == patterns[:20]).all()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
"""


def capacity(size=500):
    print_header(
        f"Patterns per unit that {size} units hold",
        "Rule",
        "Nine in ten exactly stable",
        "Nine in ten recalled to 97% from 5% noise",
        "Theory",
    )
    theory = {
        "hebb": f"{1 / (2 * math.log(size)):.3f} exactly, 1 / (2 ln n); 0.138 roughly",
        "storkey": f"{1 / math.sqrt(2 * math.log(size)):.3f} exactly, 1 / √(2 ln n)",
        "projection": "1 exactly",
    }
    for rule, expected in theory.items():
        random, exact, rough = np.random.default_rng(0), 0, 0
        for count in range(10, size + 1, 5):
            patterns = random.choice([-1, 1], (count, size))
            memory = nd.Hopfield(rule).fit(patterns)
            right = (memory.recall(noisy(patterns, 0.05, random)) == patterns).mean(axis=1)
            exact, rough = (
                count if memory.stable_.mean() >= 0.9 else exact,
                count if np.mean(right >= 0.97) >= 0.9 else rough,
            )
        print_row(rule, f"{exact / size:.2f}", f"{rough / size:.2f}", expected)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peak = int(subprocess.run([sys.executable, "-c", LARGE], check=True, capture_output=True).stdout)
    print(f"{machine()}\n\n500 patterns in 10,000 units: the whole process peaks at {peak} MB")
    linear()
    hopfield()
    capacity()
