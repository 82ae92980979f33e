"""A character remembers what worked in each situation as it plays, and does the same when its senses are noisy."""

import numpy as np

import neurode as nd

ACTIONS = {"fight": "#.#.#.#.", "flee": "##..##..", "hide": "####....", "heal": "#..##..#"}
random, memory = np.random.default_rng(0), nd.BAM("projection")

situations = random.random((20, 96)) < 0.5  # what 96 yes-or-no senses report
worked = random.choice(list(ACTIONS.values()), 20)
for situation, action in zip(situations, worked, strict=True):
    memory.partial_fit(situation, action)
print(f"Situations remembered: {memory.held_.sum()}")

noisy = situations ^ (random.random(situations.shape) < 0.05)
print(f"Right in noisy ones: {np.mean(np.array(memory.recall(noisy)) == worked):.2f}")
