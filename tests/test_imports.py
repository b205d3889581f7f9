"""The package works whichever library is imported first, and its imports point one way."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import tfgnn_agg

PACKAGE = Path(tfgnn_agg.__file__).parent
# A subpackage imports only those after it, and the leaf modules beside them.
ORDER = ["cli", "workflows", "reports", "training", "serving", "data", "keras3", "layers", "updates", "convs", "ops"]


def python(code):
    env = {name: value for name, value in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)


def test_the_package_alone_does_not_import_tensorflow():
    assert python("import sys, tfgnn_agg; print('tensorflow' in sys.modules)").stdout == "False\n"


def test_keras_and_tensorflow_first():
    result = python(
        "import keras, tensorflow as tf, tfgnn_agg, tensorflow_gnn as tfgnn\n"
        "from tensorflow.keras import layers\n"
        "print(keras.version()[0], layers.Layer is tf.keras.layers.Layer,"
        " issubclass(tfgnn.keras.layers.Readout, layers.Layer), issubclass(tfgnn_agg.MaskConv, layers.Layer))"
    )
    assert result.stdout == "3 True True True\n", result.stderr


def test_tf_keras_used_first_names_the_fix():
    result = python("import tensorflow as tf; tf.keras.layers; import tfgnn_agg")
    assert "import tfgnn_agg before the first use of tf.keras" in result.stderr.splitlines()[-1]


def test_imports_point_one_way():
    upward = []
    for rank, name in enumerate(ORDER):
        banned = {f"tfgnn_agg.{above}" for above in ORDER[:rank]}
        if name in ("updates", "convs", "ops"):
            banned |= {"keras", "tf_keras"}
        for path in (PACKAGE / name).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    imported = [f"{prefix}{alias.name}." for alias in node.names]
                    upward += [(path.name, x) for x in imported if any(x.startswith(f"{ban}.") for ban in banned)]
    assert upward == []
