"""The same Adam training in each library. Each function returns a run that gives its last epoch's loss."""

import os
from itertools import pairwise

import numpy as np

import neurode as nd

EPOCHS, RATE = 50, 0.001


def _estimator(module, case, X, y, **settings):
    kind = module.MLPClassifier if case.classify else module.MLPRegressor
    y = y if y.ndim == 1 or y.shape[1] > 1 else y[:, 0]
    shared = {"solver": "adam", "alpha": 0, "tol": 0, "early_stopping": False, "random_state": 0, "max_iter": EPOCHS}
    shape = {"hidden_layer_sizes": case.sizes[1:-1], "activation": case.activation, "batch_size": case.batch}
    return lambda: kind(learning_rate_init=RATE, **shared, **shape, **settings).fit(X, y).loss_


def neurode(case, X, y):
    return [_estimator(nd, case, X, y)]


def scikit_learn(case, X, y):
    from sklearn import neural_network
    from threadpoolctl import threadpool_limits

    run = _estimator(neural_network, case, X, y, n_iter_no_change=EPOCHS)
    return [threadpool_limits.wrap(threads)(run) for threads in {1, os.cpu_count()}]


def pytorch(case, X, y):
    import torch

    inputs, targets = torch.from_numpy(X), torch.from_numpy(y)
    activation, loss = (
        (torch.nn.ReLU, torch.nn.CrossEntropyLoss()) if case.classify else (torch.nn.Tanh, torch.nn.MSELoss())
    )

    def run(threads):
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)
        torch.manual_seed(0)
        layers = [torch.nn.Linear(*pair) for pair in pairwise(case.sizes)]
        for layer in layers:
            torch.nn.init.xavier_uniform_(layer.weight)
        network = torch.nn.Sequential(*[part for layer in layers for part in (layer, activation())][:-1])
        optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
        for _ in range(EPOCHS):
            order, total = torch.randperm(len(X)), 0.0
            for batch, wanted in zip(inputs[order].split(case.batch), targets[order].split(case.batch), strict=True):
                optimiser.zero_grad()
                value = loss(network(batch), wanted)
                value.backward()
                optimiser.step()
                total += value.item() * len(batch)
        torch.set_flush_denormal(False)
        return total / len(X) / (1 if case.classify else 2)

    return [lambda threads=threads: run(threads) for threads in {1, os.cpu_count()}]


def jax(case, X, y):
    """A whole epoch under `jit` and `scan`. The warm-up run compiles it."""
    import jax
    import optax

    optimiser, activation = optax.adam(RATE), jax.nn.relu if case.classify else jax.numpy.tanh

    def loss(weights, batch, wanted):
        for matrix, bias in weights[:-1]:
            batch = activation(batch @ matrix + bias)
        out = batch @ weights[-1][0] + weights[-1][1]
        return (optax.softmax_cross_entropy_with_integer_labels if case.classify else optax.l2_loss)(out, wanted).mean()

    @jax.jit
    def epoch(state, order, inputs, targets):
        def step(state, rows):
            value, gradient = jax.value_and_grad(loss)(state[0], inputs[rows], targets[rows])
            updates, moments = optimiser.update(gradient, state[1])
            return (optax.apply_updates(state[0], updates), moments), value

        state, values = jax.lax.scan(step, state, order)
        return state, values.mean()

    inputs, targets, whole = jax.device_put(X), jax.device_put(y), len(X) // case.batch * case.batch

    def run():
        random = np.random.default_rng(0)
        shapes = [(np.sqrt(6 / sum(pair)), pair) for pair in pairwise(case.sizes)]
        weights = [
            tuple(random.uniform(-bound, bound, shape).astype("f4") for shape in (pair, pair[1]))
            for bound, pair in shapes
        ]
        state = weights, optimiser.init(weights)
        for _ in range(EPOCHS):
            state, value = epoch(state, random.permutation(len(X))[:whole].reshape(-1, case.batch), inputs, targets)
        return float(value)

    return [run]


LIBRARIES = {"neurode": neurode, "JAX": jax, "PyTorch": pytorch, "scikit-learn": scikit_learn}
