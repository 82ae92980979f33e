"""Convolutional networks and Fukushima's networks. See docs/benchmarks-images.md.

python benchmarks/images.py PART... [--data FOLDER]
"""

import argparse
import os
import resource
from functools import partial
from pathlib import Path

import image_peers
import numpy as np
from common import best_time, machine, once, print_header, print_row
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances_argmin

import neurode as nd
from neurode.models.images.convnet import design

NETWORKS = {
    "default": (" ".join(map(str, design((28, 28, 1)))), (28, 28, 1)),
    "LeNet": ("conv(6, 5, relu) pool(2) conv(16, 5, relu) pool(2) dense(120, relu) dense(84, relu)", (28, 28, 1)),
    "3 x 3": (
        "conv(32, 3, relu, padding=1) pool(2) conv(64, 3, relu, padding=1) pool(2) conv(64, 3, relu, padding=1) "
        "pool(2) dense(64, relu)",
        (32, 32, 3),
    ),
}
EPOCH_IMAGES = {"LeNet": 10_000, "3 x 3": 2048}
EPOCHS = 3


def digits(folder):
    with np.load(folder / "images" / "mnist_12k.npz") as file:
        X, y = file["images"], file["labels"]
    return X[:10_000], y[:10_000], X[10_000:], y[10_000:]


def case(name, folder, count):
    """The network, and bytes for it: the digits, or for colour three digits to an image."""
    (layers, extent), (X, y, *_) = NETWORKS[name], digits(folder)
    if extent[2] == 3:
        X = np.pad(np.stack([np.roll(X, step, axis=0) for step in range(3)], axis=3), [(0,), (2,), (2,), (0,)])
    network = nd.Network(f"{layers} dense(10, softmax)", extent, random_state=0, dtype="float32")
    return network, X[:count].reshape(count, *extent), y[:count]


def scaled(X):
    return ((X - X.mean()) / X.std()).astype(np.float32)


def epochs(folder, name):
    print_header(f"One Adam epoch, {name}, ms", "Batch", "neurode", "PyTorch", "JAX", "Faster by")
    network, X, y = case(name, folder, EPOCH_IMAGES[name])
    for batch in (32, 128):
        settings = {"batch_size": batch, "learning_rate": "constant", "learning_rate_init": image_peers.RATE}
        model = nd.NetworkClassifier(network, solver="adam", max_iter=EPOCHS, early_stopping=False, tol=0, **settings)
        ours = best_time(lambda model=model: model.fit(X, y), 2)[0] / EPOCHS
        peers = [
            min(best_time(run, 2)[0] for run in peer(network, scaled(X), y, batch))
            for peer in (image_peers.pytorch, image_peers.jax)
        ]
        print_row(batch, *(f"{1e3 * seconds:.0f}" for seconds in (ours, *peers)), f"{min(peers) / ours:.1f} x")


def prediction(folder):
    print_header("Prediction", "Network", "Images", "Network(X)", "predict_proba", "onnxruntime", "Faster by")
    for name in NETWORKS:
        network, X, y = case(name, folder, 10_000)
        model = nd.NetworkClassifier(network, max_iter=1, early_stopping=False).fit(X[:200], y[:200])
        network, inputs = model.networks_[0], scaled(X)
        planes = np.ascontiguousarray(inputs.transpose(0, 3, 1, 2))
        sessions = [image_peers.onnx_session(network, threads) for threads in (1, os.cpu_count())]

        def timed(call, given, repeats):
            return best_time(lambda: [call(given) for _ in range(repeats)], 3)[0] / repeats

        def in_batches(session, size):
            return lambda x: [session.run(None, {"x": x[at : at + size]}) for at in range(0, len(x), size)]

        one = [timed(network, inputs[0], 500), timed(model.predict_proba, X[:1], 500)]
        one.append(min(timed(lambda x, each=each: each.run(None, x), {"x": planes[:1]}, 500) for each in sessions))
        many = [timed(network, inputs, 1), timed(model.predict_proba, X, 1)]
        many.append(min(timed(in_batches(sessions[-1], size), planes, 1) for size in (16, 64, 500)))
        for count, times, unit, factor in (("1", one, "µs", 1e6), ("10,000", many, "ms", 1e3)):
            ratios = " and ".join(f"{times[2] / seconds:.1f} x" for seconds in times[:2])
            print_row(name, count, *(f"{factor * seconds:.1f} {unit}" for seconds in times), ratios)


def agreement(folder):
    import torch

    print_header("Largest difference from PyTorch in float64", "Network", "Outputs", "Gradient")
    other = "conv(5, 3, relu, stride=2, padding=2) pool(3, stride=2) conv(7, 2) pool(2, average)", (28, 28, 1)
    for name, (layers, extent) in (NETWORKS | {"strides, overlaps, averages": other}).items():
        network, random = nd.Network(f"{layers} dense(10)", extent, random_state=0), np.random.default_rng(0)
        X, y = random.normal(size=(20, *extent)), random.normal(size=(20, 10))
        peer = image_peers.torch_network(network)
        outputs = peer(torch.tensor(X).permute(0, 3, 1, 2))
        ((outputs - torch.tensor(y)) ** 2).sum().div(2 * len(X)).backward()
        slopes = network.copy()
        slopes.weights = network.gradient(X, y)
        pairs = zip(peer.parameters(), image_peers.torch_network(slopes).parameters(), strict=True)
        apart = max((theirs.grad - ours.data).abs().max().item() for theirs, ours in pairs)
        print_row(name, f"{abs(network(X) - outputs.detach().numpy()).max():.0e}", f"{apart:.0e}")


def convnet(folder):
    X, y, X_test, y_test = digits(folder)
    print_header("ConvNetClassifier on 10,000 digits", "Seed", "Accuracy", "Seconds")
    for seed in range(3):
        seconds, model = once(partial(nd.ConvNetClassifier(random_state=seed).fit, X, y))
        print_row(seed, f"{model.score(X_test, y_test):.2%}", f"{seconds:.1f}")
    print(model.choice_)


def shapes(count, side, seed):
    """Five kinds of dark shape, of any colour, size, angle and place, on a light and noisy ground."""
    random, images, kinds = np.random.default_rng(seed), [], np.arange(count) % 5
    for kind in kinds:
        image = Image.new("RGB", (2 * side, 2 * side), tuple(random.integers(150, 256, 3)))
        draw, radius, ink = (
            ImageDraw.Draw(image),
            random.uniform(0.25, 0.45) * side,
            tuple(random.integers(130, size=3)),
        )
        x, y = random.uniform(radius, 2 * side - radius, 2)
        if kind < 2:
            draw.circle((x, y), radius, outline=ink, width=int(radius / 3 if kind else radius))
        elif kind < 4:
            draw.regular_polygon((x, y, radius), int(kind) + 1, random.uniform(0, 360), ink)
        else:
            draw.line(
                [(x - radius, y), (x + radius, y), (x, y), (x, y - radius), (x, y + radius)], ink, int(radius / 2)
            )
        images.append(np.clip(image.reduce(2) + random.normal(0, 10, (side, side, 3)), 0, 255).astype(np.uint8))
    return np.array(images), kinds


def others(folder):
    (X, y, X_test, y_test), small = digits(folder), load_digits()
    sets = {
        "1,000 digits": (X[:1000], y[:1000], X_test, y_test),
        "200 digits, dark on light": (255 - X[:200], y[:200], 255 - X_test, y_test),
        "1,200 digits of 8 x 8": (small.images[:1200], small.target[:1200], small.images[1200:], small.target[1200:]),
        "100 colour shapes, 32 x 32": (*shapes(100, 32, 10), *shapes(500, 32, 11)),
        "300 colour shapes, 96 x 96": (*shapes(300, 96, 12), *shapes(500, 96, 13)),
    }
    print_header("Other sets", "Training images", "ConvNetClassifier", "Neocognitron")
    for name, (X, y, *test) in sets.items():
        fits = (once(partial(kind(random_state=0).fit, X, y)) for kind in (nd.ConvNetClassifier, nd.Neocognitron))
        print_row(name, *(f"{model.score(*test):.1%} in {seconds:.1f} s" for seconds, model in fits))


def memory(folder):
    """The peak beyond what the process held before, which includes the images."""
    X, y, *_ = digits(folder)
    nd.ConvNetClassifier(max_iter=1).fit(X[:400], y[:400])
    many = np.empty((60_000, 28, 28), np.uint8)
    for step in range(6):
        many[step * 10_000 :][:10_000] = np.roll(X, step - 3, axis=2)
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    seconds, _ = once(partial(nd.ConvNetClassifier(random_state=0).fit, many, np.tile(y, 6)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"60,000 digits: {seconds:.1f} s, and {(peak - before) / 1e6:.0f} MB beyond the data")


def spoilt(X):
    """The test images, changed in ways that no model was shown."""
    random, grid = np.random.default_rng(0), np.mgrid[:28, :28]

    def bent(image):
        field = ndimage.gaussian_filter(random.normal(size=grid.shape), (0, 4, 4))
        return ndimage.map_coordinates(image, grid + 1.5 * field / field.std(), order=1)

    ways = random.permutation(np.resize([(0, 2), (0, -2), (2, 0), (-2, 0)], (len(X), 2)))
    return {
        "as they are": X,
        "shifted by 2 pixels": [ndimage.shift(image, way, order=0) for image, way in zip(X, ways, strict=True)],
        "noise of deviation 64": np.clip(X + random.normal(0, 64, X.shape), 0, 255).astype(np.uint8),
        "10% of pixels random": np.where(random.random(X.shape) < 0.1, 255 * random.integers(2, size=X.shape), X),
        "bent by 1.5 pixels": [bent(image) for image in X],
        "turned by 20°": [
            ndimage.rotate(image, 20 - at % 2 * 40, reshape=False, order=1) for at, image in enumerate(X)
        ],
    }


def tolerance(folder):
    X, y, X_test, y_test = digits(folder)
    tests = {name: np.reshape(images, (len(y_test), -1)) for name, images in spoilt(X_test).items()}
    print_header("Accuracy on changed digits", "Model", "Seconds", *tests)
    for model, inputs in [
        (nd.Neocognitron(random_state=0), X),
        (nd.MLPClassifier((128,), solver="adam", random_state=0), X.reshape(len(X), -1)),
        (nd.ConvNetClassifier(random_state=0), X),
        (nd.Cognitron(random_state=0), X),
    ]:
        seconds, _ = once(partial(model.fit, inputs, y))
        scores = (f"{model.score(images, y_test):.1%}" for images in tests.values())
        print_row(type(model).__name__, f"{seconds:.1f}", *scores)


def cognitron(folder):
    """A noisy copy keeps its pattern if its response is nearer to that pattern's than to any other's."""
    X, y, *_ = digits(folder)
    random, font = np.random.default_rng(0), ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 15)
    letters = [Image.new("1", (16, 16)) for _ in range(10)]
    for image, letter in zip(letters, "BCDEFGHOPR", strict=True):
        ImageDraw.Draw(image).text((8, 8), letter, 1, font, anchor="mm")
    sets = {
        "ten digits, 28 x 28": X[np.unique(y, return_index=True)[1]] > 127,
        "BCDEFGHOPR, 16 x 16": np.array(letters),
        "random, 12 x 12": random.random((10, 12, 12)) < 0.3,
    }
    print_header("Cognitron", "Patterns", "Distinct responses", "Kept with 2% of pixels flipped", "5%", "10%")
    for name, patterns in sets.items():
        model, copies = nd.Cognitron(random_state=0).fit(patterns), np.tile(patterns, (30, 1, 1))
        own = model.transform(patterns)
        noisy = (model.transform(copies ^ (random.random(copies.shape) < share)) for share in (0.02, 0.05, 0.1))
        kept = (np.mean(pairwise_distances_argmin(each, own) == np.arange(300) % 10) for each in noisy)
        print_row(name, len(np.unique(own > 0, axis=0)), *(f"{share:.1%}" for share in kept))


PARTS = {
    "convnet": convnet,
    "others": others,
    "memory": memory,
    "tolerance": tolerance,
    "cognitron": cognitron,
    "lenet": lambda folder: epochs(folder, "LeNet"),
    "colour": lambda folder: epochs(folder, "3 x 3"),
    "prediction": prediction,
    "agreement": agreement,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    options = parser.parse_args()
    print(machine())
    for part in options.parts:
        PARTS[part](options.data)
