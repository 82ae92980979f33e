"""A puff of air makes a rabbit blink. Paired with a tone often enough, the tone alone does too."""

import neurode as nd

rabbit = nd.Hebbian(1, activation="step(1)", rate=0.3, initial_weights=[1, 0])  # the inputs are the puff and the tone
for pairing in range(1, 5):
    rabbit.partial_fit([[1, 1]])
    blinks = bool(rabbit.transform([[0, 1]]).item())
    print(f"Tone's weight after pairing {pairing}: {rabbit.components_[0, 1]:.1f}; blinks at the tone alone: {blinks}")
