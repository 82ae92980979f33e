"""Plots. Each takes an optional Matplotlib `ax`, and returns the axes that it drew on."""

import math
from typing import Any

import numpy as np

from neurode.data.patterns import read_patterns
from neurode.engine.cpu import Array
from neurode.errors import InputError

COLOURS = "tab10"
MOST_PICTURES = 64


def _axes(ax: Any, size: tuple[float, float] = (5.5, 4)) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def _text(value: object) -> str:
    """A user's name or label, which Matplotlib must not read as a formula."""
    return str(value).replace("$", r"\$")


def _need(model: Any, what: str, *attributes: str) -> None:
    if not any(hasattr(model, name) for name in attributes):
        raise InputError(f"This plot is for {what}. This {type(model).__name__} is not one, or is not fitted.")


def _counted(ax: Any, **labels: str) -> Any:
    ax.set(**labels)
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def history(model: Any, ax: Any = None) -> Any:
    """The error after each epoch, on the training rows and on any that were held out."""
    _need(model, "a model that learns from targets", "history_", "errors_")
    ax = _axes(ax)
    layered = hasattr(model, "history_")
    curves = (
        {"training": model.history_.training, "held out": model.history_.held_out}
        if layered
        else {"training": model.errors_}
    )
    for name, errors in curves.items():
        if errors:
            ax.plot(np.arange(1, len(errors) + 1), errors, label=name, marker="." if len(errors) < 30 else "")
    if min(curves["training"], default=0) > 0 and max(curves["training"]) > 10 * min(curves["training"]):
        ax.set_yscale("log")
    ax.legend(frameon=False)
    return _counted(ax, xlabel="epoch", ylabel="error")


def decision_line(model: Any, X: Any, y: Any = None, ax: Any = None) -> Any:
    """The rows of a table with two inputs, and where a classifier's answer changes."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    _need(model, "a classifier", "classes_")
    points, classes = np.asarray(X, np.float64), model.classes_.tolist()
    if points.shape[1:] != (2,):
        raise InputError(f"A decision line needs a table with two inputs, but its shape is {points.shape}.")
    ax, names = _axes(ax), getattr(model, "feature_names_in_", ["x1", "x2"])
    if hasattr(X, "columns") and hasattr(model, "feature_names_in_"):
        points = np.asarray(X[names], np.float64)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = 0.25 * np.where(high > low, high - low, 1)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, 400).T)
    grid = np.column_stack([across.ravel(), up.ravel()])
    numbers = np.searchsorted(model.classes_, model.predict(grid)).reshape(across.shape)
    colours = [colormaps[COLOURS](number % 10) for number in range(len(classes))]
    ax.contourf(across, up, numbers, np.arange(len(classes) + 1) - 0.5, cmap=ListedColormap(colours), alpha=0.15)
    nets = model.decision_function(grid) if len(classes) == 2 and hasattr(model, "decision_function") else None
    for surface in (
        [nets.reshape(across.shape)] if nets is not None else [(numbers == at) - 0.5 for at in np.unique(numbers)]
    ):
        if surface.min() < 0 < surface.max():
            ax.contour(across, up, surface, [0], colors="black", linewidths=1)
    labels = model.predict(points) if y is None else np.ravel(y)
    dots = [
        ax.scatter(*points[labels == name].T, color=colour, edgecolors="white")
        for name, colour in zip(classes, colours, strict=True)
    ]
    ax.legend(dots, map(_text, classes), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel=_text(names[0]), ylabel=_text(names[1]))
    return ax


def _pictures(pictures: Array, titles: list[str], ax: Any, columns: int, **style: Any) -> Any:
    """Equal pictures in a grid on one axes, each under its title."""
    (count, height, width), rows = pictures.shape, math.ceil(len(pictures) / columns)
    step = 1.15 * width, height + max(0.3 * height, 0.25 * width)
    ax = _axes(ax, (min(1.1 * columns + 1, 12), min(1.1 * rows * step[1] / step[0] + 0.6, 12)))
    for number, (picture, title) in enumerate(zip(pictures, titles, strict=True)):
        left, top = number % columns * step[0], number // columns * step[1]
        ax.imshow(picture, extent=(left, left + width, top + height, top), interpolation="nearest", **style)
        ax.plot(
            [left, left + width, left + width, left, left],
            [top, top, top + height, top + height, top],
            color="grey",
            linewidth=0.5,
        )
        ax.text(left + width / 2, top - 0.03 * height, _text(title), ha="center", va="bottom", fontsize=9)
    ax.set(xlim=(-0.05 * width, min(count, columns) * step[0]), ylim=(rows * step[1] - 0.2 * height, height - step[1]))
    ax.set_axis_off()
    return ax


def _picture_shape(units: int, shape: tuple[int, ...] | None) -> tuple[int, ...]:
    side = math.isqrt(units)
    shape = shape or ((side, side) if side * side == units and units > 4 else (1, units))
    if len(shape) != 2 or math.prod(shape) != units:
        raise InputError(f"A picture of {units} units cannot have the shape {shape}. Give shape=(height, width).")
    return shape


def weights(model: Any, shape: tuple[int, int] | None = None, ax: Any = None) -> Any:
    """Each first-layer neuron's weights as a picture of `shape`, or a memory's matrix. Red is above 0, blue below."""
    _need(model, "a memory or one network", "weights_", "coef_", "network_", "architecture")
    if hasattr(model, "weights_"):
        matrix, ax = model.weights_, _axes(ax)
        limit = abs(matrix).max() or 1
        ax.figure.colorbar(ax.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit), ax=ax, label="weight")
        ax.locator_params(integer=True)
        ax.set(xlabel="to unit", ylabel="from unit")
        return ax
    lines = (model.coef_ if hasattr(model, "coef_") else getattr(model, "network_", model)[0].weights.T)[:MOST_PICTURES]
    by_class = hasattr(model, "coef_") and len(getattr(model, "classes_", ())) == len(lines)
    titles = list(model.classes_) if by_class else [f"unit {number + 1}" for number in range(len(lines))]
    pictures, limit = lines.reshape(-1, *_picture_shape(lines.shape[1], shape)), abs(lines).max() or 1
    return _pictures(
        pictures, titles, ax, min(len(lines), 8 if len(lines) > 10 else 10), cmap="RdBu_r", vmin=-limit, vmax=limit
    )


def recall(memory: Any, probe: Any, frames: int = 8, shape: tuple[int, int] | None = None, ax: Any = None) -> Any:
    """A Hopfield network's recall as a strip: the probe, with unknown units in grey, and then some of its states."""
    _need(memory, "a Hopfield network", "stable_")
    form = memory.fitted_.form
    path, first = read_patterns(memory.path(probe), form).signs, read_patterns(probe, form, unknown=True).signs
    steps = np.unique(np.linspace(0, len(path) - 1, max(frames, 2)).round().astype(int))[int(first.all()) :]
    shape = _picture_shape(path.shape[1], shape or (form.shape if len(form.shape) == 2 else None))  # type: ignore[assignment]
    pictures, titles = np.vstack([first, path[steps]]), ["probe", *(f"step {step}" for step in steps)]
    return _pictures(pictures.reshape(-1, *shape or ()), titles, ax, len(pictures), cmap="Greys", vmin=-1, vmax=1)


def energy(memory: Any, probe: Any, ax: Any = None) -> Any:
    """A Hopfield network's energy after each change in a recall."""
    _need(memory, "a Hopfield network", "stable_")
    ax = _axes(ax)
    ax.plot(memory.steps(probe)["energy"], drawstyle="steps-post", marker=".")
    return _counted(ax, xlabel="step", ylabel="energy")
