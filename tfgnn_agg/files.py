"""Writing files so that a process killed at any moment leaves nothing half-written that looks whole."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from tfgnn_agg.errors import InputError

LOCK_NAME = ".lock"
_PARTIAL_PREFIX = ".partial-"


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields where to write a file or a folder, and moves it to `path` once the block has ended without an error.

    The temporary path has the same name as `path`, for writers that go by the suffix. A file at `path` is replaced.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device, and cannot be replaced. Choose another name.")
    path = path.resolve()  # Write through a link, rather than replace it.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_PARTIAL_PREFIX, dir=path.parent) as scratch:
        temporary = Path(scratch, path.name)
        yield temporary
        # Without this, a power cut could leave the new name on contents that never reached the disk.
        for written in filter(Path.is_file, [temporary, *temporary.rglob("*")]):
            with written.open("rb+") as file:
                os.fsync(file)
        temporary.replace(path)


def write_json(path: Path, value: Any) -> None:
    """Writes strict JSON (no NaN) atomically."""
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy, or use another folder.") from error


def contents(folder: Path) -> list[Path]:
    """Returns what a folder holds, apart from the traces of `lock` and of an interrupted `atomic`."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return [entry for entry in entries if entry.name != LOCK_NAME and not entry.name.startswith(_PARTIAL_PREFIX)]


@contextlib.contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Makes `folder` and keeps other processes out of it. The system frees the lock if this process dies."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {folder}. Wait for it, or choose another --out.") from None
    with held:
        yield


def remove_partial(folder: Path) -> None:
    """Deletes what killed `atomic` writes left anywhere under `folder`. Hold its lock."""
    for leftover in list(folder.rglob(f"{_PARTIAL_PREFIX}*")):
        shutil.rmtree(leftover, ignore_errors=True)
