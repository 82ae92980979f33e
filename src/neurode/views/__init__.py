"""Pictures."""

from neurode.views import plot

__all__ = ["plot"]
