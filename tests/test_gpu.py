"""The GPU against the CPU, and the errors where there is no GPU."""

import sys
import types
from functools import cache

import numpy as np
import pytest
from judges import SMOOTH, curve, rmse, sectors
from scipy import sparse

import neurode as nd
from neurode.data.rows import Rows
from neurode.engine.device import CPU, Device, find_device
from neurode.engine.expressions import expressions
from neurode.engine.threads import Team
from neurode.models.layered import base
from neurode.network.activations import KINDS
from neurode.network.curvature import Curvature
from neurode.network.losses import Loss
from neurode.network.sums import Sums

FIXED = {"early_stopping": False, "tol": 0, "random_state": 0}


@cache
def has_gpu():
    try:
        return bool(find_device("cuda"))
    except nd.InputError:
        return False


needs_gpu = pytest.mark.skipif("not has_gpu()", reason="needs CuPy and an NVIDIA GPU")


def test_without_cupy_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "neurode.engine.cuda", raising=False)
    with pytest.raises(nd.InputError, match=r"needs CuPy.*cuda12 or cuda13"):
        nd.MLPRegressor(solver="lm", device="cuda").fit(*curve())


def test_without_a_gpu_the_error_says_so(monkeypatch):
    def absent():
        raise RuntimeError("cudaErrorNoDevice")

    monkeypatch.setitem(sys.modules, "neurode.engine.cuda", types.SimpleNamespace(Cuda=absent))
    with pytest.raises(nd.InputError, match=r"no usable NVIDIA GPU \(cudaErrorNoDevice"):
        nd.MLPRegressor(solver="lm", device="cuda").fit(*curve())


@pytest.mark.parametrize("settings", [{"solver": "adam"}, {"solver": "lbfgs"}, {"batch_size": 8}, {"dropout": 0.1}])
def test_a_solver_without_a_gpu_path_is_refused(settings, monkeypatch):
    monkeypatch.setattr(base, "find_device", lambda name: Device())
    with pytest.raises(nd.InputError, match=r"no GPU path.*'lm', 'bayes'"):
        nd.MLPRegressor(device="cuda", **settings).fit(*curve())


def test_a_formula_spells_itself_out():
    assert expressions(KINDS["leaky_relu"].function, ["x", "a"]) == ["((x > ((T)0.0)) ? x : (a * x))"]


@needs_gpu
@pytest.mark.parametrize(
    ("layers", "loss"),
    [
        *(
            (f"dense(9, {activation}) dense(3, {activation})", "squared")
            for activation in SMOOTH
            if activation != "exp"
        ),
        *(("dense(9, tanh, bias=false) dense(5, tanh) dense(1)", loss) for loss in ["absolute", "huber", "arctan"]),
        ("dense(9, tanh) dense(3, exp)", "poisson"),
        ("dense(9, tanh) dense(3, softmax)", "cross_entropy"),
        ("dense(9, tanh) dense(1, logistic)", "cross_entropy"),
        ("dense(140, tanh) dense(2)", "squared"),
    ],
)
def test_the_sums_match_the_cpus(layers, loss):
    random, network, loss = np.random.default_rng(0), nd.Network(layers, 4, random_state=0), Loss.of(loss)
    classes = network.outputs if loss.name == "cross_entropy" else 0
    targets = (
        random.integers(max(classes, 2), size=(70_001, 1)) * 1.0
        if classes
        else random.random((70_001, network.outputs))
    )
    rows = Rows(
        random.normal(size=(70_001, 4)), targets, random.random(70_001), random.permutation(70_001)[:40_003], classes
    )

    def sums(device, dtype):
        with device.exclusive(), Team() as team:
            summer = Sums(
                network.architecture, network.weights, loss, rows, team, first=0, keep_outputs=True, device=device
            )
            matrix = device.zeros((network.weights.size,) * 2)
            Curvature(network.architecture, loss, rows, 0, dtype, team, device)(network.weights, matrix)
            return *summer(), summer.outputs, device.get(matrix)

    expected, gpu = sums(CPU, np.float64), find_device("cuda")
    for ours, theirs in zip(sums(gpu, np.float64), expected, strict=True):
        assert abs(ours - theirs).max() <= 1e-10 * abs(theirs).max()
    assert abs(sums(gpu, np.float32)[-1] - expected[-1]).max() <= 5e-4 * abs(expected[-1]).max()


@needs_gpu
@pytest.mark.parametrize("solver", ["lm", "bayes"])
@pytest.mark.parametrize("case", ["plain", "few rows", "masked", "sparse", "streamed", "classes"])
def test_the_steps_match_the_cpus(solver, case, monkeypatch):
    from neurode.engine import cuda

    for device in (Device, cuda.Cuda):
        monkeypatch.setattr(device, "single_precision", lambda self, rows: np.nan)  # float64 throughout
    monkeypatch.setattr(cuda, "TABLE_SHARE", 0 if case == "streamed" else 0.3)
    X, y = sectors(3000) if case == "classes" else curve(100 if case == "few rows" else 3000, noise=0.1)
    network = nd.Network(
        f"dense(30, tanh) dense(20, tanh) dense({'3, softmax' if case == 'classes' else 1})", X.shape[1], random_state=0
    )
    network = network.pruned(0.3).freeze(0) if case == "masked" else network
    kind, table = (
        nd.NetworkClassifier if case == "classes" else nd.NetworkRegressor,
        sparse.csr_array(X) if case == "sparse" else X,
    )
    settings = {"solver": solver, "max_iter": 10, "early_stopping": True, "random_state": 0}
    cpu, gpu = (kind(network, device=device, **settings).fit(table, y, 1 + abs(X[:, 0])) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.history_.training, cpu.history_.training, rtol=1e-6)
    np.testing.assert_allclose(gpu.history_.scores, cpu.history_.scores, rtol=1e-6)
    np.testing.assert_allclose(gpu.networks_[0].weights, cpu.networks_[0].weights, atol=1e-5)


@needs_gpu
@pytest.mark.parametrize("solver", ["lm", "bayes", "auto"])
def test_the_final_error_matches_and_the_model_needs_no_gpu(solver, tmp_path, monkeypatch):
    train, test = curve(20_000, noise=0.01), curve(2000, noise=0.01, seed=1)
    cpu, gpu = (
        nd.MLPRegressor(solver=solver, max_iter=60, random_state=0, device=device).fit(*train)
        for device in ("cpu", "cuda")
    )
    assert rmse(gpu, *test) < 1.03 * rmse(cpu, *test)
    nd.save(gpu, tmp_path / "m.nrd")
    monkeypatch.setitem(sys.modules, "neurode.engine.cuda", None)
    np.testing.assert_array_equal(nd.load(tmp_path / "m.nrd").predict(test[0]), gpu.predict(test[0]))


@needs_gpu
def test_a_singular_matrix_raises_the_damping():
    X, y = curve(600)
    model = nd.MLPRegressor((), solver="lm", device="cuda", **FIXED).fit(np.hstack([X, X]), X[:, 0])
    assert rmse(model, np.hstack([X, X]), X[:, 0]) < 1e-9
    device = find_device("cuda")
    with pytest.raises(np.linalg.LinAlgError):
        device.cholesky(device.put(np.outer(y, y)), Team()).factor(-1.0)


@needs_gpu
def test_a_network_too_large_for_the_gpus_memory_is_refused():
    with pytest.raises(nd.InputError, match=r"too large.*memory of NVIDIA"):
        nd.MLPRegressor((500, 500), solver="lm", device="cuda", **FIXED).fit(*curve(200_000))


@needs_gpu
def test_a_fit_gives_the_gpus_memory_back():
    model, task = nd.MLPRegressor((60, 60), solver="bayes", max_iter=6, device="cuda", **FIXED), curve(50_000)
    model.fit(*task)
    before = find_device("cuda").free
    model.fit(*task)
    assert find_device("cuda").free > before - 2e7
