"""Whole jobs, from files to results. The command line only parses, calls one of these, and shows."""
