"""Multilayer networks for tables."""

from neurode.models.layered.estimators import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor

__all__ = ["MLPClassifier", "MLPRegressor", "NetworkClassifier", "NetworkRegressor"]
