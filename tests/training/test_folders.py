import pytest

from tfgnn_agg import files, training
from tfgnn_agg.errors import InputError

SETTINGS = {"seed": 0, "sizes": (1, 2), "data": "a" * 64}


def claim(folder, **changes):
    with training.claim(folder, SETTINGS | changes):
        pass


def test_only_the_same_settings_may_return(tmp_path):
    claim(tmp_path)
    claim(tmp_path)
    before = (tmp_path / "config.json").read_bytes()
    with pytest.raises(InputError, match=r"different command \(seed 0, not 1; other data\)"):
        claim(tmp_path, seed=1, data="b" * 64)
    assert (tmp_path / "config.json").read_bytes() == before


@pytest.mark.parametrize("name, text", [("thesis.txt", "draft"), ("config.json", '{"mine": 1}'), ("config.json", "[")])
def test_somebody_elses_folder_is_left_untouched(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="is not empty"):
        claim(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}
    with pytest.raises(InputError, match="is a file"):
        claim(tmp_path / name)


def test_what_is_not_a_finished_run_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        training.Run.open(tmp_path / "missing")
    claim(tmp_path)
    with pytest.raises(InputError, match="no trained model"):
        training.Run.open(tmp_path)
    with training.claim(tmp_path, SETTINGS, layout={}), pytest.raises(InputError, match="has not finished"):
        training.Run.open(tmp_path)
    files.write_json(tmp_path / "config.json", {"format_version": 2})
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        training.Run.open(tmp_path)
