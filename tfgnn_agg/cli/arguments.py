"""The command line's grammar. Each option is the workflow's keyword of the same name, and has the default of that."""

import argparse
import dataclasses
import importlib.metadata
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tfgnn_agg.data.source import Source
from tfgnn_agg.errors import InputError
from tfgnn_agg.model_names import MODEL_NAMES
from tfgnn_agg.strategy_names import STRATEGY_NAMES


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later option began the same way.
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """Returns the command's name under "command", any `Source` under "data", and the other options that were given."""
    parser = _Parser(prog="tfgnn-agg", description="Train, check and explain Mask and GOAT graph neural networks.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("tfgnn-agg"))
    commands = parser.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")
    for add_arguments in (_train, _evaluate, _predict, _explain, _compare):
        summary = add_arguments.__doc__
        add_arguments(commands.add_parser(add_arguments.__name__[1:], help=summary, description=summary))
    options, unknown = parser.parse_known_args(argv)
    if unknown:
        commands.choices[options.command].error(f"{options.command} does not take {unknown[0]}")
    given = vars(options)
    data = {field.name: given.pop(field.name) for field in dataclasses.fields(Source) if field.name in given}
    source = Source(**data)
    source.check_paths()
    return given | {"data": source if data else None}


def _train(parser: argparse.ArgumentParser) -> None:
    """Train a model and write a run folder. With no options, GOAT on the generated task top2-gap."""
    _add_data(parser, training=True)
    parser.add_argument("--model", type=_model, metavar="NAME", help=f"{', '.join(MODEL_NAMES)} (default: goat)")
    parser.add_argument("--out", metavar="RUN", help="the run folder (default: a new one under runs/)")
    parser.add_argument("--seed", type=_at_least(0), metavar="N", help="for weights, batches and random splits")
    _add_budget(parser)
    parser.add_argument("--strategy", choices=STRATEGY_NAMES, help="which devices train (auto: all local GPUs)")
    parser.add_argument("--mixed-precision", action="store_true", help="train in bfloat16")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    """Print a run's metrics, on its training data or on new data."""
    _add_run(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    """Write a run's predictions as CSV, for its training data or for new data."""
    _add_run(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file to write")


def _explain(parser: argparse.ArgumentParser) -> None:
    """Show which neighbours one prediction rests on."""
    _add_run(parser)
    row = parser.add_mutually_exclusive_group(required=True)
    row.add_argument("--node", metavar="ID", help="the node to explain")
    row.add_argument("--graph", metavar="ID", help="the graph to explain")
    parser.add_argument("--out", metavar="FILE", help="the HTML page to write")


def _compare(parser: argparse.ArgumentParser) -> None:
    """Train Mask, GOAT, their controls and the baselines alike, and say which is better."""
    _add_data(parser, training=True)
    parser.add_argument("--models", type=_models, metavar="A,B", help=f"any of {', '.join(MODEL_NAMES)}")
    parser.add_argument("--seeds", type=_at_least(1), metavar="N", help="the number of runs of each model")
    _add_budget(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a folder that `train` wrote")
    _add_data(parser, training=False)


def _add_budget(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--epochs", type=_at_least(1), metavar="N", help="the most epochs (default: the model's)")
    parser.add_argument(
        "--fan-out",
        type=_counts,
        metavar="N,N",
        help="train on samples of so many neighbours at each hop (default: 25,10 where a whole graph would not fit)",
    )
    parser.add_argument(
        "--batch-size", type=_at_least(1), metavar="N", help="the graphs, or the sampled nodes, to predict in a step"
    )


def _add_data(parser: argparse.ArgumentParser, training: bool) -> None:
    group = parser.add_argument_group("data" if training else "data (default: the run's; it remembers column names)")
    add = group.add_argument
    add("--data", metavar="SOURCE", help="a data set's name, such as cora or mutag, or a path")
    add("--nodes", metavar="FILE", help="a node table (CSV, TSV or Parquet), in place of --data")
    add("--edges", metavar="FILE", help="the edge table that goes with --nodes")
    add("--label", metavar="COLUMN", help="the column to predict")
    add("--id", metavar="COLUMN", help="the column of node ids")
    add("--features", metavar="FILE", help="a JSON map from each node id to its active features' indices")
    add("--graph-id", metavar="COLUMN", help="the column of each node's graph, for a task on graphs")
    add("--drop-unknown-edges", action="store_true", help="drop edges to nodes that the node table lacks")
    if training:
        add("--split", metavar="NAME", help="a split's name, percentages such as 70/10/20, or a column")
        add("--task", choices=("classification", "regression"), help="where the labels could be either")


def _model(name: str) -> str:
    if name not in MODEL_NAMES:
        raise argparse.ArgumentTypeError(f'there is no model "{name}". Choose from {", ".join(MODEL_NAMES)}')
    return name


def _models(names: str) -> list[str]:
    return [_model(name.strip()) for name in names.split(",")]


def _counts(numbers: str) -> list[int]:
    return [_at_least(1)(number.strip()) for number in numbers.split(",")]


def _at_least(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f'needs a whole number of at least {least}, not "{text}"')
        return int(text)

    return convert
