"""Gates wired by hand, a latch that holds a bit, and a perceptron that learns AND but cannot learn XOR."""

import warnings

import neurode as nd

xor = nd.McCullochPitts(["a", "b"])
xor.add("only a", {"a": 1, "b": -1}, threshold=1).add("only b", {"a": -1, "b": 1}, threshold=1)
xor.add("xor", {"only a": 1, "only b": 1}, threshold=1)
print(xor.truth_table().to_string(index=False))

latch = nd.McCullochPitts(["set", "reset"]).add("bit", {"set": 1, "bit": 1}, threshold=1, inhibitors=["reset"])
print(latch.run([[0, 0], [1, 0], [0, 0], [0, 0], [0, 1], [0, 0]]))

corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
learner = nd.Perceptron(record=True).fit(corners, [0, 0, 0, 1])
print(learner.steps_.to_string(index=False))
print(f"Epochs for AND: {learner.n_iter_}")

with warnings.catch_warnings(action="ignore", category=nd.LearningWarning):
    print(learner.fit(corners, [0, 1, 1, 0]).choice_)
print(f"Epochs for XOR: {learner.n_iter_}")
