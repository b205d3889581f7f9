"""The files of a public data set: from `TFGNN_AGG_DATA`, from the cache, or downloaded by TFDS."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfgnn_agg.data import archives
from tfgnn_agg.data.catalog import File
from tfgnn_agg.errors import InputError

CHECKSUMS: dict[str, str] = json.loads(Path(__file__).with_name("checksums.json").read_text())


def cache_folder() -> Path:
    """Returns where downloads are kept. It is laid out like `TFGNN_AGG_DATA`."""
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser() / "downloads" / "tfgnn_agg"


@contextlib.contextmanager
def fetched(files: Sequence[File]) -> Iterator[list[Path]]:
    """Yields a path for each file. Downloads enter the cache only if the block, which reads them, succeeds."""
    cache = cache_folder()
    folders = [Path(local).expanduser(), cache] if (local := os.environ.get("TFGNN_AGG_DATA")) else [cache]
    # Of two copies, the later one stays: that in TFGNN_AGG_DATA.
    paths = {file: folder / file.path for folder in folders[::-1] for file in files if (folder / file.path).is_file()}
    missing = [file for file in files if file not in paths]
    if not missing:
        yield [paths[file] for file in files]
        return
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, prefix="incomplete-") as staging:
        for number, url in enumerate(dict.fromkeys(file.url for file in missing)):
            paths |= _download(url, [file for file in missing if file.url == url], Path(staging, str(number)))
        yield [paths[file] for file in files]
        for file in missing:
            (cache / file.path).parent.mkdir(parents=True, exist_ok=True)
            paths[file].replace(cache / file.path)


def _download(url: str, files: list[File], staging: Path) -> dict[File, Path]:
    import tensorflow_datasets as tfds

    by_hand = f"Try again, or put {', '.join(file.path for file in files)} in the folder that TFGNN_AGG_DATA names."
    try:
        path = Path(tfds.download.DownloadManager(download_dir=staging).download(url))
    except (OSError, tfds.download.DownloadError) as error:
        raise InputError(f"Could not download {url} ({type(error).__name__}). {by_hand}") from error
    # TFDS can check only a checksum that comes with the file's size, which is not known for all of these.
    with path.open("rb") as content:
        if url in CHECKSUMS and hashlib.file_digest(content, "sha256").hexdigest() != CHECKSUMS[url]:
            raise InputError(f"{url} has the wrong checksum: it was cut short or has changed. {by_hand}")
    if files[0].member is None:
        return {files[0]: path.rename(staging / Path(files[0].path).name)}
    archives.unpack(path, staging / "unpacked", url)
    members = {member.name: member for member in (staging / "unpacked").rglob("*")}
    if absent := [file.member for file in files if file.member not in members]:
        raise InputError(f"{url} has no member {absent[0]}. {by_hand}")
    return {file: members[str(file.member)] for file in files}
