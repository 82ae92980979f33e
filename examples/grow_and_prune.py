"""Leave a poor fit by adding neurons, then prune the connections that hardly matter and train again."""

import numpy as np

import neurode as nd

X = np.random.default_rng(0).uniform(-2, 2, (500, 4))
y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2

model = nd.MLPRegressor((2,), solver="lm", early_stopping=False, warm_start=True, random_state=0).fit(X, y)
print(f"R² with 2 neurons: {model.score(X, y):.4f}")

model.networks_ = [model.networks_[0].widened(0, units=8, random_state=0)]
model.set_params(hidden_layer_sizes=(10,), alpha=0.001).fit(X, y)
print(f"R² with 10 neurons: {model.score(X, y):.4f}")

model.networks_ = [model.networks_[0].pruned(0.4)]
model.fit(X, y)
print(f"R² after pruning: {model.score(X, y):.4f}")
print(f"Weights left: {np.count_nonzero(model.networks_[0].weights)} of {model.networks_[0].weights.size}")
