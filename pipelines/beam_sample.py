"""Samples each node's neighbourhood with Apache Beam, into TFRecord shards that `tfgnn-agg train --data` streams.

python -m pipelines.beam_sample --nodes=nodes.csv --edges=edges.csv --out=samples -- --runner=FnApiRunner

What follows `--` goes to Beam.
"""

import sys

from absl import app, flags

import tfgnn_agg
from tfgnn_agg.data import beam_sampling

if __name__ == "__main__":
    _TABLES = (
        flags.DEFINE_string("nodes", None, "The node table.", required=True),
        flags.DEFINE_string("edges", None, "The edge table.", required=True),
        flags.DEFINE_string("label", None, "The column to predict."),
        flags.DEFINE_string("id", None, "The column of node ids."),
        flags.DEFINE_string("features", None, "A JSON map from each node id to its active features' indices."),
        flags.DEFINE_string("split", None, "Percentages such as 70/10/20, or a column."),
        flags.DEFINE_string("task", None, "classification or regression, where the labels could be either."),
        flags.DEFINE_bool("drop_unknown_edges", False, "Drop edges to nodes that the node table lacks."),
        flags.DEFINE_integer("seed", 0, "Draws a random split.", lower_bound=0),
    )
    _OUT = flags.DEFINE_string("out", None, "A new folder that this machine and all workers can reach.", required=True)
    _FAN_OUT = flags.DEFINE_list("fan_out", ["25", "10"], "The most neighbours of a node at each hop.")
    flags.register_validator(_FAN_OUT, lambda numbers: all(map(str.isdecimal, numbers)), "Give numbers, as in 25,10.")

    def main(argv: list[str]) -> None:
        try:
            data = tfgnn_agg.load(**{flag.name: flag.value for flag in _TABLES})
            print(data.summary(), flush=True)
            beam_sampling.write_samples(data, _OUT.value, list(map(int, _FAN_OUT.value)), argv[1:])
        except tfgnn_agg.InputError as error:
            sys.exit(str(error))
        print(f"Next: tfgnn-agg train --data {_OUT.value}")

    app.run(main)
