"""The graph updates from a ConfigDict, as in TF-GNN's model packages."""

from collections.abc import Collection

from ml_collections import config_dict

from tfgnn_agg.convs.base import check_choice
from tfgnn_agg.layers.updates import GOATGraphUpdate, MaskGraphUpdate

_UPDATES = {"mask": MaskGraphUpdate, "goat": GOATGraphUpdate}
_SHARED = {
    "edge_feature_name": str,
    "state_dropout_rate": 0.0,
    "edge_dropout_rate": 0.0,
    "l2_regularization": 0.0,
    "normalization_type": "layer",
    "batch_normalization_momentum": 0.99,
    "next_state_type": "dense",
    "edge_set_combine_type": "concat",
}
_OWN = {
    "mask": {
        "reduce_type": "mean",
        "mask_activation": "sigmoid",
        "mask_hidden_units": (),
        "pair_features": (),
        "mask_dropout_rate": 0.0,
    },
    "goat": {
        "attention_num_heads": int,
        "cell": "lstm",
        "scoring": "gat",
        "order": "descending",
        "degree_scaling": True,
        "max_neighbors": int,
    },
}


def graph_update_get_config_dict() -> config_dict.ConfigDict:
    """Returns the settings for `graph_update_from_config_dict`. `aggregator`, `units` and `receiver_tag` must be set.

    `aggregator` is "mask" or "goat". The other fields are the updates' arguments; each update ignores the other's.
    """
    fields = {"aggregator": str, "units": int, "message_dim": int, "receiver_tag": int}
    cfg = config_dict.ConfigDict()
    for name, default in (fields | _SHARED | _OWN["mask"] | _OWN["goat"]).items():
        cfg[name] = config_dict.placeholder(default) if isinstance(default, type) else default
    return cfg.lock()


def graph_update_from_config_dict(
    cfg: config_dict.ConfigDict, node_set_names: Collection[str] | None = None
) -> MaskGraphUpdate | GOATGraphUpdate:
    """Returns the update that `cfg`, from `graph_update_get_config_dict`, describes."""
    check_choice("cfg.aggregator", cfg.aggregator, _UPDATES)
    ignored = {"aggregator", *(name for other, names in _OWN.items() if other != cfg.aggregator for name in names)}
    arguments = {name: value for name, value in cfg.items() if name not in ignored and value is not None}
    return _UPDATES[cfg.aggregator](node_set_names=node_set_names, **arguments)
