"""Compiled primitives that see only arrays and numbers. `docs/architecture.md` explains how they fit together."""
