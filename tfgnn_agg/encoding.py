"""How raw features become numbers: fitted by `data`, applied by `keras3`, exported by `serving`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any


@dataclasses.dataclass(frozen=True)
class Numeric:
    """A `[items, width]` feature, read as `(x - mean) / scale`. NaN stands for the mean."""

    name: str
    mean: tuple[float, ...]
    scale: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Categorical:
    """An `[items]` feature of strings, read as one-hot. A string outside the vocabulary gives zeros."""

    name: str
    vocabulary: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Sparse:
    """A bag of words `[items, width]`, stored as the ragged features `{name}_indices` and `{name}_values`.

    With `normalize`, each row is divided by the sum of its absolute values.
    """

    name: str
    width: int
    normalize: bool = True


@dataclasses.dataclass(frozen=True)
class Degree:
    """A node's number of incoming edges as one-hot, for nodes without features. Larger ones count as `cap`."""

    cap: int


Feature = Numeric | Categorical | Sparse | Degree
_KINDS = {"numeric": Numeric, "categorical": Categorical, "sparse": Sparse, "degree": Degree}


@dataclasses.dataclass(frozen=True)
class Encoding:
    """The features of each node set and edge set that a model reads, and the scale of a regression's target."""

    node_sets: Mapping[str, tuple[Feature, ...]]
    edge_sets: Mapping[str, tuple[Feature, ...]] = dataclasses.field(default_factory=dict)
    target_mean: float = 0.0
    target_scale: float = 1.0


def to_config(encoding: Encoding) -> list[dict[str, Any]]:
    """Returns the features as JSON data, without the target's scale."""
    kinds = {cls: kind for kind, cls in _KINDS.items()}
    return [
        {"sets": sets, "name": name, "features": [{"kind": kinds[type(f)], **dataclasses.asdict(f)} for f in features]}
        for sets in ("node_sets", "edge_sets")
        for name, features in getattr(encoding, sets).items()
    ]


def from_config(config: Sequence[Mapping[str, Any]]) -> Encoding:
    def feature(kind: str, **fields: Any) -> Feature:
        return _KINDS[kind](**{name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()})

    def sets(which: str) -> dict[str, tuple[Feature, ...]]:
        return {s["name"]: tuple(feature(**f) for f in s["features"]) for s in config if s["sets"] == which}

    return Encoding(sets("node_sets"), sets("edge_sets"))
