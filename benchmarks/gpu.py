"""A Levenberg-Marquardt step on a GPU, beside torch-levenberg-marquardt on the same card and beside our CPU path."""

import argparse
import gc
import math
import os
import time
import warnings
from itertools import combinations_with_replacement, pairwise

import cupy
import numpy as np
import torch
from common import Case, best_time, machine, print_header, print_row
from speed import regressor, torch_marquardt

from neurode.engine.cuda import Cuda

NETWORKS = [(16, 40, 31, 1), (16, 46, 26), (32, 100, 66, 1), (32, 80, 69, 26)]
PEAKS = {"TF32": 494.7e12, "float64": 66.9e12}  # NVIDIA's figures for the tensor cores of the H100 SXM and the H200


def weights(sizes):
    return sum((before + 1) * after for before, after in pairwise(sizes))


def operations(sizes):
    """Floating-point operations per row in the products that give JᵀJ."""
    total, layers = 0, list(pairwise(sizes))
    for one, other in combinations_with_replacement(range(len(layers)), 2):
        (inputs, units), (other_inputs, other_units) = layers[one], layers[other]
        if one != other:
            total += (inputs + 1) * (other_inputs + 1) * units * other_units
        else:
            total += math.comb(inputs + 2, 2) * (units if one == len(layers) - 1 else math.comb(units + 1, 2))
    return 2 * total


def ours(case, X, y, steps, **settings):
    """Seconds for each step after the first, which also sets up, the whole fit's seconds, and the last MSE."""
    marks, start = [], time.perf_counter()
    model = regressor(
        case, solver="lm", max_iter=steps, callback=lambda _: marks.append(time.perf_counter()), **settings
    )
    error = model.fit(X, y).history_.training[-1]
    return np.diff(marks), time.perf_counter() - start, error


def in_float64(run):
    usual, Cuda.single_precision = Cuda.single_precision, lambda self, rows: math.nan
    try:
        return run()
    finally:
        Cuda.single_precision = usual


def peer(case, X, y, tf32, steps):
    """Seconds per step, and the last MSE. Its slices are as large as leaves the Jacobian at 8 GB."""
    torch.backends.cuda.matmul.allow_tf32 = tf32
    batch = int(2e9 / weights(case.sizes) / case.sizes[-1])
    torch_marquardt(case, X[: 2 * batch], y[: 2 * batch], "cuda", batch)()
    step, times = torch_marquardt(case, X, y, "cuda", batch), []
    while len(times) < steps and sum(times) < 15:
        start = time.perf_counter()
        error = step()
        times.append(time.perf_counter() - start)
    del step
    gc.collect()
    torch.cuda.empty_cache()
    return np.mean(times), error, len(times)


def compare(case, options):
    X, y = case.data()
    ours(case, X[:50_000], y[:50_000], 2, device="cuda")
    steps, whole, error = ours(case, X, y, options.steps, device="cuda")
    exact, _, exact_error = in_float64(lambda: ours(case, X, y, options.steps, device="cuda"))
    work, name = operations(case.sizes) * case.rows, f"{case} ({weights(case.sizes):,})"
    usual = (
        f"fastest {steps.min():.3g} s, at {work / steps.min() / PEAKS['TF32']:.0%} of the TF32 peak; fit {whole:.3g} s"
    )
    print_row(name, "neurode", f"{steps.mean():.3g}", "", f"{error:.4g}", usual)
    peak = f"{work / exact.min() / PEAKS['float64']:.0%} of the float64 peak"
    print_row("", "neurode, held to float64", f"{exact.mean():.3g}", "", f"{exact_error:.4g}", peak)
    for tf32 in (True, False) if operations(case.sizes) * case.sizes[-1] < 1e9 else (True,):
        seconds, error, count = peer(case, X, y, tf32, options.steps)
        title = f"torch, {'TF32' if tf32 else 'float32'}"
        print_row("", title, f"{seconds:.3g}", f"{seconds / steps.mean():.1f} x", f"{error:.4g}", f"{count} steps")
    if options.cpu:
        seconds = ours(case, X, y, 2)[0].mean()
        print_row(
            "",
            f"neurode, {os.cpu_count()} CPU cores",
            f"{seconds:.3g}",
            f"{seconds / steps.mean():.0f} x",
            "",
            "1 step",
        )


def scaling():
    counts = [count for count in (1, 2, 4, 8, 16, 32) if count <= os.cpu_count()]
    print_header(
        "The CPU path: seconds per step (speed-up)", "Network", "Rows", *(f"{count} threads" for count in counts)
    )
    for sizes, rows in [((8, 30, 1), 1 << 20), (NETWORKS[0], 1 << 17), (NETWORKS[1], 1 << 17), (NETWORKS[2], 1 << 14)]:
        X, y = (case := Case(sizes, rows=rows)).data()
        times = [ours(case, X, y, 2 if sizes is NETWORKS[2] else 3, n_jobs=count)[0].min() for count in counts]
        print_row(case, f"{rows:,}", *(f"{seconds:.3g} ({times[0] / seconds:.1f})" for seconds in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--networks", type=int, nargs="*", default=range(len(NETWORKS)), help="by their numbers")
    parser.add_argument("--no-cpu", dest="cpu", action="store_false", help="leave out the CPU path")
    parser.add_argument("--no-scaling", dest="scaling", action="store_false", help="leave out its scaling with threads")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    square = cupy.random.random((8192, 8192))
    seconds = best_time(lambda: float((square @ square)[0, 0]))[0]
    print(f"{Cuda().name}, where cuBLAS reaches {2 * 8192**3 / seconds / 1e12:.0f} TFLOP/s in float64; {machine()}")
    print_header(f"{options.rows:,} rows", "Network (weights)", "Who", "Seconds per step", "Ratio", "Last MSE", "Notes")
    for number in options.networks:
        compare(Case(NETWORKS[number], rows=options.rows), options)
    if options.scaling:
        scaling()
