import base64
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_gnn as tfgnn


def to_json(value):
    if isinstance(value, tfgnn.GraphTensor):
        value = tfgnn.write_example(value).SerializeToString()
    return {"b64": base64.b64encode(value).decode()} if isinstance(value, bytes) else np.asarray(value).tolist()


@pytest.fixture(scope="session")
def server():
    """Sends a request to an exported folder in stock_server.py. A GraphTensor in the request is serialized."""
    command = [sys.executable, Path(__file__).with_name("stock_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def send(folder, **request):
            print(json.dumps({"folder": str(folder), **request}, default=to_json), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield send
