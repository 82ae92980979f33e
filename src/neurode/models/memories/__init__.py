"""Associative memories."""

from neurode.models.memories.hopfield import Hopfield
from neurode.models.memories.pairs import BAM, FAM

__all__ = ["BAM", "FAM", "Hopfield"]
