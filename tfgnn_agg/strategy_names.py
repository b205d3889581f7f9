"""The names of the distribution strategies, kept apart so that the command can list them without TensorFlow."""

STRATEGY_NAMES = ("auto", "one-device", "mirrored", "multi-worker")
