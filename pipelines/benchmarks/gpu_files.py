"""What `gpu_lower` writes and `gpu_run` reads. Needs NumPy only."""

import hashlib
from pathlib import Path

import numpy as np


def store(folder: Path, array: np.ndarray) -> str:
    """Saves an array under a name made from its content, so that kernels share what they have in common."""
    name = hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()[:16] + ".npz"
    np.savez_compressed(folder / name, array)
    return name


def load(folder: Path, name: str) -> np.ndarray:
    return np.load(folder / name)["arr_0"]


def random_floats(shapes: list[list[int]]) -> list[np.ndarray]:
    """Returns the same inputs on both machines, so that they need not be stored."""
    rng = np.random.RandomState(0)  # Unlike default_rng, its stream is the same in every NumPy.
    return [rng.uniform(-0.2, 0.2, shape).astype(np.float32) for shape in shapes]


def some_values(array: np.ndarray) -> np.ndarray:
    """Returns about 2,000 evenly spaced values from the first half, where there is no padding."""
    return array.ravel()[: array.size // 2 + 1 : array.size // 4001 + 1]
