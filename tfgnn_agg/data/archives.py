"""Zip and tar archives, unpacked without trusting them."""

import pathlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from tfgnn_agg.data import limits
from tfgnn_agg.errors import InputError


def unpack(archive: Path, folder: Path, name: str) -> None:
    """Writes the archive's regular files under `folder`. `name` is what messages call the archive."""
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                entries = [(e.filename, e.file_size, e) for e in zipped.infolist() if not e.is_dir()]
                _write(entries, zipped.open, folder, name)
        else:
            with tarfile.open(archive) as tarred:
                _write([(e.name, e.size, e) for e in tarred if e.isfile()], tarred.extractfile, folder, name)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is cut short, encrypted or not an archive. Get a new copy of it.") from error


def _write(
    entries: list[tuple[str, int, Any]], read: Callable[[Any], IO[bytes] | None], folder: Path, name: str
) -> None:
    limits.check(sum(size for _, size, _ in entries), limits.MAX_FILE_BYTES, f"bytes in {name}")
    for member, _, _ in entries:
        path = pathlib.PureWindowsPath(member)  # Knows both separators, and drives.
        if path.anchor or ".." in path.parts:
            raise InputError(f'{name} is refused: its member "{member}" lies outside its folder. Get a clean copy.')
    for member, _, entry in entries:
        destination = folder.joinpath(*pathlib.PureWindowsPath(member).parts)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with read(entry) as content, destination.open("wb") as file:  # type: ignore[union-attr]
            shutil.copyfileobj(content, file)
