"""The exports that ship in saved_models/."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

FOLDER = Path(__file__).parents[2] / "saved_models"


@pytest.mark.parametrize("name", ["mask", "goat"])
def test_the_sample_request_gets_the_sample_response(server, name):
    request, response = (json.loads((FOLDER / f"samples/{name}_{x}.json").read_text()) for x in ("request", "response"))
    assert server(FOLDER / name / "1", warm_up=True) == {"warmed": ["serving_default", "tensors"]}
    np.testing.assert_allclose(server(FOLDER / name / "1", **request)["outputs"], response["outputs"], atol=1e-4)


def test_models_config_lists_them():
    config = text_format.Parse((FOLDER / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    listed = {(model.name, model.base_path, model.model_platform) for model in config.model_config_list.config}
    assert listed == {(path.parent.name, f"/models/{path.parent.name}", "tensorflow") for path in FOLDER.glob("*/1")}


def test_they_are_small_and_name_no_source_file_or_folder():
    contents = b"".join(path.read_bytes() for path in FOLDER.glob("*/1/**/*") if path.is_file())
    assert len(contents) < 2_000_000
    assert not re.search(rb"\w\.py\b|site-packages|/tmp/|\.partial-", contents)
