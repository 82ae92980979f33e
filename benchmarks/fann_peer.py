"""FANN through its C library (Debian: libfann-dev)."""

import ctypes
import ctypes.util
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

INCREMENTAL, RPROP = 0, 2
LINEAR, TANH = 0, 5

library = ctypes.CDLL(ctypes.util.find_library("floatfann"))
library.fann_create_standard_array.restype = library.fann_read_train_from_file.restype = ctypes.c_void_p
library.fann_train_epoch.restype = library.fann_test_data.restype = ctypes.c_float


def read(X, y):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.data"
        np.savetxt(path, np.hstack([X, y]), header=f"{len(X)} {X.shape[1]} {y.shape[1]}", comments="")
        return ctypes.c_void_p(library.fann_read_train_from_file(bytes(path)))


def train(sizes, rows, algorithm, epochs, rate=0.01):
    """Train a tanh network with linear outputs, and return its last epoch's MSE."""
    network = ctypes.c_void_p(library.fann_create_standard_array(len(sizes), (ctypes.c_uint * len(sizes))(*sizes)))
    library.fann_set_activation_function_hidden(network, TANH)
    library.fann_set_activation_function_output(network, LINEAR)
    library.fann_set_activation_steepness_hidden(network, ctypes.c_float(1))
    library.fann_set_activation_steepness_output(network, ctypes.c_float(1))
    library.fann_set_train_error_function(network, LINEAR)
    library.fann_set_training_algorithm(network, algorithm)
    library.fann_set_learning_rate(network, ctypes.c_float(rate))
    bound = np.mean([np.sqrt(6 / (before + after)) for before, after in pairwise(sizes)])
    library.fann_randomize_weights(network, ctypes.c_float(-bound), ctypes.c_float(bound))
    error = [library.fann_train_epoch(network, rows) for _ in range(epochs)][-1]
    library.fann_destroy(network)
    return error
