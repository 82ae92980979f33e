"""A Hopfield network holds the 26 capitals of Pillow's bitmap font, and restores damaged ones."""

import string

import numpy as np
from PIL import ImageFont

import neurode as nd

font = ImageFont.load_default_imagefont()
letters = np.array([np.reshape(list(font.getmask(letter)), (11, 6)) > 0 for letter in string.ascii_uppercase])
print(f"Letters held: {nd.Hopfield().fit(letters).stable_.sum()}")

# The fewer patterns share the units, the more damage each survives.
letters = letters[::3]
memory = nd.Hopfield().fit(letters)
damaged = letters ^ (np.random.default_rng(0).random(letters.shape) < 0.1)
restored, report = memory.recall(damaged, report=True)
for pictures in (damaged, restored):
    print(
        *("  ".join("".join(np.where(row, "#", ".")) for row in line) for line in pictures.swapaxes(0, 1)),
        sep="\n",
    )
print(f"Letters restored: {(report['pattern'] == np.arange(len(letters))).sum()}")
