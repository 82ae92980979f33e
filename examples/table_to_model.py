"""A data frame with text and gaps goes in; a model with intervals comes out, and is saved."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import neurode as nd

# Cantilever beams: the tip's deflection is load·length³ / (3·stiffness), measured to within a few percent.
random, count = np.random.default_rng(0), 1000
beams = pd.DataFrame(
    {
        "length_m": random.uniform(1, 3, count),
        "load_N": random.uniform(100, 1000, count),
        "material": random.choice(["steel", "aluminium"], count),
        "humidity": np.where(random.random(count) < 0.1, np.nan, random.uniform(30, 70, count)),
    }
)
stiffness = beams["material"].map({"steel": 210e3, "aluminium": 70e3})
deflection_mm = 1000 * beams["load_N"] * beams["length_m"] ** 3 / (3 * stiffness) * random.normal(1, 0.03, count)

model = nd.MLPRegressor(random_state=0).fit(beams[:800], deflection_mm[:800])
print(model.choice_)

with tempfile.TemporaryDirectory() as folder:
    nd.save(model, Path(folder) / "beam.nrd")
    model = nd.load(Path(folder) / "beam.nrd")

new, truth = beams[800:], deflection_mm[800:]
print(f"R² on new beams: {model.score(new, truth):.3f}")
print(f"Inside the 90% interval: {truth.between(*model.predict_interval(new, coverage=0.9)).mean():.2f}")
