"""Evolve a controller that balances Gymnasium's CartPole, from the reward alone. Needs `pip install gymnasium`."""

from itertools import count

import gymnasium
import numpy as np

import neurode as nd

world, seeds = gymnasium.make("CartPole-v1"), count()


def play(network):
    """The reward of one episode, from a start that has not been used before."""
    observation, _ = world.reset(seed=next(seeds))
    total, over = 0.0, False
    while not over:
        observation, reward, fell, finished, _ = world.step(int(network(observation)[0]))
        total, over = total + reward, fell or finished
    return total


controller = nd.Network("input(4) dense(4, tanh) dense(1, step)", random_state=0)
nd.evolve(
    controller, lambda network: min(play(network) for _ in range(3)), generations=20, population=40, random_state=0
)
print(f"Mean reward on 100 new episodes: {np.mean([play(controller) for _ in range(100)]):.1f}")
