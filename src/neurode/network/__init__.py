"""A network, its layers, and the passes over it."""

from neurode.network import layers

__all__ = ["layers"]
