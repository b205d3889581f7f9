"""The names of the model presets, importable without TensorFlow."""

AGGREGATORS = ("mask", "goat")
PAPER_MODELS = ("mask-paper", "goat-paper")
CONTROLS = ("mask-constant", "goat-random")
BASELINES = ("mlp", "gcn", "gat", "sage-mean", "sage-max", "sage-lstm", "gin", "pna", "lgcl")

MODEL_NAMES = (*AGGREGATORS, *PAPER_MODELS, *CONTROLS, *BASELINES)
CONTROLLED = dict(zip(CONTROLS, AGGREGATORS, strict=True))  # The layer that each control stands in for.
