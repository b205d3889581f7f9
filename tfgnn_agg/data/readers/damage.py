"""One message for the many ways in which libraries fail on a damaged file."""

import contextlib
import pickle
import zipfile
import zlib
from collections.abc import Iterator

from tfgnn_agg.errors import InputError

_FAILURES = (OSError, ValueError, LookupError, EOFError, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{name} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").') from error
    except _FAILURES as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{name} cannot be read: {cause}. Check that it is complete, or save it again.") from error
