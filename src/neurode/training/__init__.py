"""One training loop, the solvers that run under it, and committees of networks."""
