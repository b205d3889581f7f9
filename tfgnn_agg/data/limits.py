"""The sizes past which input is refused, before memory runs out or a 32-bit index overflows."""

from tfgnn_agg.errors import InputError

MAX_NODES = 50_000_000
MAX_EDGES = 250_000_000  # As listed. Both directions of each stay far below 2**31.
MAX_DENSE_VALUES = 2_000_000_000
MAX_FEATURE_WIDTH = 1_000_000
MAX_CLASSES = 1_000
MAX_TABLE_BYTES = 2**31 - 1  # Arrow indexes a column of text with int32.
MAX_FILE_BYTES = 8 * 2**30  # An unpacked archive or npz file, or all records.

# These cap the width of a one-hot feature, and refuse nothing.
MAX_VOCABULARY = 256
MAX_DEGREE = 64


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"Too many {what}: {count:,}, and the limit is {limit:,}. "
            "Use a part of the data, or sample it into TFRecord shards and train on those."
        )
