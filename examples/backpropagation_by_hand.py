"""One step of backpropagation in a 2-2-1 network, with every intermediate value."""

import neurode as nd

network = nd.Network("input(2) dense(2, logistic, bias=false) dense(1, logistic, bias=false)")
network[0].weights = [[0.45, 0.78], [-0.12, 0.13]]
network[1].weights = [1.5, -2.3]

print(f"Squared error before: {network.error([1, 0], 1):.6f}")
print(network.step([1, 0], target=1, rate=0.7))
print(f"Squared error after: {network.error([1, 0], 1):.6f}")
