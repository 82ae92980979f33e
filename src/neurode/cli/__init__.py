"""The command line."""

from neurode.cli.commands import main

__all__ = ["main"]
