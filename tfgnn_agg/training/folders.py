"""An output folder belongs to one command, which `config.json` records."""

import contextlib
import importlib.metadata
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfgnn_agg import files
from tfgnn_agg.errors import InputError

FORMAT_VERSION = 1
CONFIG = "config.json"


@contextlib.contextmanager
def claim(folder: Path, settings: Mapping[str, Any], **remembered: Any) -> Iterator[None]:
    """Holds `folder` for this process, if it is new, empty or was started with the same settings.

    Args:
        folder: The output folder.
        settings: JSON data that decides the result.
        **remembered: More entries for `config.json`. They may differ from one attempt to the next.
    """
    _check_owner(folder, settings)  # Before the lock too, which would leave its file in somebody else's folder.
    with files.lock(folder):
        _check_owner(folder, settings)
        files.remove_partial(folder)
        versions = {"format_version": FORMAT_VERSION, "package_version": importlib.metadata.version("tfgnn-agg")}
        files.write_json(folder / CONFIG, {**versions, "settings": settings, **remembered})
        yield


def read_config(folder: Path) -> dict[str, Any]:
    config = files.read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if not isinstance(config, dict) or not isinstance(config.get("format_version"), int):
        problem = "is not a folder that tfgnn-agg wrote" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Name the folder that `tfgnn-agg train` printed.")
    if config["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {config['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade tfgnn-agg."
        )
    return config


def conflict(folder: Path, settings: Mapping[str, Any]) -> str | None:
    """Returns why a command with these settings may not write to `folder`, or None if it may."""
    if not files.contents(folder):
        return None
    try:
        stored = read_config(folder).get("settings", {})
    except InputError:
        return "is not empty, and holds no run that this release can continue"
    changes = differences(stored, settings)
    return f"holds the work of a different command ({changes})" if changes else None


def differences(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """Returns such text as "seed 0, not 1; other data", or "" if the settings are equal once stored as JSON."""
    asked = json.loads(json.dumps(settings))
    pairs = {name: (stored.get(name), asked.get(name)) for name in {**stored, **asked}}
    return "; ".join(
        f"{name} {old}, not {new}" if len(f"{old}{new}") < 60 else f"other {name}"
        for name, (old, new) in pairs.items()
        if old != new
    )


def _check_owner(folder: Path, settings: Mapping[str, Any]) -> None:
    if reason := conflict(folder, settings):
        raise InputError(f"{folder} {reason}. Choose another --out, or move that folder away.")
