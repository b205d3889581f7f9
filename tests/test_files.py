import os

import pytest

from tfgnn_agg import files
from tfgnn_agg.errors import InputError


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "metrics.json"
    files.write_json(path, {"name": "Zoë"})
    with pytest.raises(OSError), files.atomic(path) as temporary:
        temporary.write_text("{")
        raise OSError
    assert files.read_json(path) == {"name": "Zoë"}
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_appears_only_once_it_is_whole(tmp_path):
    with files.atomic(tmp_path / "1") as temporary:
        temporary.mkdir()
        (temporary / "weights").write_text("all")
        assert files.contents(tmp_path) == []
    assert (tmp_path / "1" / "weights").read_text() == "all"


def test_links_are_written_through_and_pipes_are_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("real")
    files.write_json(tmp_path / "link", 1)
    assert files.read_json(tmp_path / "real") == 1
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="cannot be replaced"):
        files.write_json(tmp_path / "pipe", 1)
    assert (tmp_path / "pipe").is_fifo()
