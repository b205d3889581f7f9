"""Keeps TensorFlow's logs and long errors off the terminal. Setting TF_CPP_MIN_LOG_LEVEL to 0 brings them back."""

import contextlib
import logging
import os
from collections.abc import Iterator

_STDERR = 2


@contextlib.contextmanager
def quiet_tensorflow() -> Iterator[None]:
    """Imports TensorFlow, and turns those of its errors that come from the machine into Python's short ones."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        yield
        return
    with _no_stderr():  # TensorFlow's libraries log as they load, before they have read that variable.
        from tensorflow import errors
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        yield
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError, errors.DeadlineExceededError) as error:
        raise ConnectionError("a worker was lost or cannot be reached") from error
    except (errors.ResourceExhaustedError, errors.OutOfRangeError, errors.PermissionDeniedError) as error:
        # These stand for ENOSPC or EDQUOT, EFBIG, and EACCES or EROFS. The first is also a failed allocation.
        raise (MemoryError() if "OOM when allocating" in error.message else OSError(error.message)) from error


@contextlib.contextmanager
def _no_stderr() -> Iterator[None]:
    stderr = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(stderr, _STDERR)
        os.close(stderr)
