"""When the kernels are compiled."""

import contextlib
import contextvars
from collections.abc import Iterator

_choice: contextvars.ContextVar[bool | None] = contextvars.ContextVar("use_xla", default=None)


@contextlib.contextmanager
def use_xla(enabled: bool) -> Iterator[None]:
    token = _choice.set(enabled)
    try:
        yield
    finally:
        _choice.reset(token)
