import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import portpicker
import pytest
import tensorflow_gnn as tfgnn
from shop_graphs import ENCODING, shop_graph

from tfgnn_agg import keras3

SCRIPT = Path(__file__).with_name("other_process.py")


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    keras.utils.set_random_seed(0)
    update = keras3.MaskGraphUpdate(
        units=3,
        receiver_tag=tfgnn.TARGET,
        node_set_names=["user"],
        edge_feature_name=tfgnn.HIDDEN_STATE,
        normalization_type="batch",
        l2_regularization=0.01,
    )
    features = type(ENCODING)({name: ENCODING.node_sets[name] for name in ("user", "item")}, ENCODING.edge_sets)
    stages = [keras3.InitialStates(features, units=3), update, keras3.NodeReadout("user"), keras.layers.Dense(2)]
    model, folder = keras3.GraphModel(shop_graph().spec, stages), tmp_path_factory.mktemp("model")
    model.save(folder / "model.keras")
    return folder, {"large": model(shop_graph(1, (1000,))), **runpy.run_path(SCRIPT)["train"](model)}


@pytest.mark.parametrize("workers", [1, 2], ids=["two devices", "two workers"])
def test_a_reloaded_model_trains_on_two_replicas_as_on_one(one_device, workers):
    folder, expected = one_device
    cluster = {"worker": [f"localhost:{portpicker.pick_unused_port()}" for _ in range(workers)]}
    processes = []
    try:
        for index in range(workers):
            env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            if workers > 1:
                env["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            processes.append(subprocess.Popen([sys.executable, SCRIPT, folder], env=env, stdout=subprocess.PIPE))
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    for output in outputs:
        found = json.loads(output.splitlines()[-1])
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            np.testing.assert_allclose(found[name], value, rtol=1e-3, atol=1e-4, err_msg=name)
