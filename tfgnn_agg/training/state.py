"""Where a training run stands between two epochs: all that it takes to continue, and its form on disk."""

import dataclasses
import io
import json
import math
import time
import zipfile
from pathlib import Path
from typing import Self

import numpy as np

from tfgnn_agg import files
from tfgnn_agg.errors import InputError


@dataclasses.dataclass
class State:
    """A run's progress.

    Attributes:
        history: For each name, one value an epoch.
        best_epoch: The epoch, counted from 1, that did best on validation rows. 0 before the first.
        best_variables: The model's variables after that epoch.
        variables: The model's variables, dropout's random state among them, then the optimiser's, as last saved.
            The order of the batches is a function of the seed and the epoch, so it needs no saving.
        stopped: Why training ended, or None while it goes on.
    """

    history: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    best_epoch: int = 0
    best_variables: list[np.ndarray] = dataclasses.field(default_factory=list)
    variables: list[np.ndarray] = dataclasses.field(default_factory=list)
    stopped: str | None = None

    @property
    def epochs(self) -> int:
        return len(self.history.get("loss", ()))

    def record(self, epoch: int) -> dict[str, float]:
        """Returns the history's values for one epoch, counted from 1."""
        return {name: values[epoch - 1] for name, values in self.history.items()}

    def append(self, record: dict[str, float]) -> None:
        for name, value in record.items():
            self.history.setdefault(name, []).append(value)

    def to_bytes(self) -> bytes:
        """Returns an npz archive without pickles."""
        progress = {"history": self.history, "best_epoch": self.best_epoch, "stopped": self.stopped}
        arrays = {"progress": np.frombuffer(json.dumps(progress).encode(), np.uint8)}
        for group, values in (("best", self.best_variables), ("last", self.variables)):
            arrays |= {f"{group}/{index}": value for index, value in enumerate(values)}
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        with np.load(io.BytesIO(saved)) as archive:
            best, last = ([archive[key] for key in archive if key.startswith(group)] for group in ("best/", "last/"))
            return cls(**json.loads(archive["progress"].tobytes()), best_variables=best, variables=last)


class Checkpoints:
    """Keeps the latest state in one file, replaced atomically, and says when another is worth its cost."""

    MIN_SECONDS_APART = 1.0
    MAX_SHARE_OF_TIME = 0.02

    def __init__(self, folder: Path):
        self._path = folder / "latest.npz"
        self._due_at = -math.inf

    def load(self) -> State:
        """Returns the saved state, or that of a run yet to start."""
        if not self._path.exists():
            return State()
        try:
            return State.from_bytes(self._path.read_bytes())
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{self._path} is damaged. Delete it to train from the first epoch.") from error

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due_at

    def save(self, state: State) -> None:
        start = time.monotonic()
        with files.atomic(self._path) as temporary:
            temporary.write_bytes(state.to_bytes())
        self._due_at = start + max(self.MIN_SECONDS_APART, (time.monotonic() - start) / self.MAX_SHARE_OF_TIME)
