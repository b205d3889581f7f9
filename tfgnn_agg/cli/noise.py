"""Keeps TensorFlow's logs off the terminal. Setting TF_CPP_MIN_LOG_LEVEL to 0 brings them back."""

import logging
import os
from types import ModuleType

_STDERR = 2


def import_tensorflow_quietly() -> ModuleType:
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        import tensorflow

        return tensorflow
    # TensorFlow's libraries log as they load, before they have read that variable.
    stderr = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        import tensorflow
    finally:
        os.dup2(stderr, _STDERR)
        os.close(stderr)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return tensorflow
