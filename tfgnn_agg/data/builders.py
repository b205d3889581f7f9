"""The public data sets as TFDS builders, for pipelines that are built on TFDS.

```python
builder = TfgnnAgg(config="mutag")
builder.download_and_prepare()
spec = tfgnn.create_graph_spec_from_schema_pb(tfgnn.parse_schema(builder.info.metadata["schema"]))
graphs = builder.as_dataset("all_graphs").map(lambda record: tfgnn.parse_single_example(spec, record["graph"]))
```
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
import tensorflow_gnn as tfgnn

from tfgnn_agg.data import catalog
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.loading import load


class TfgnnAgg(tfds.core.GeneratorBasedBuilder):
    """A config for each data set, and an example for each graph.

    An example holds `graph`, a serialized GraphTensor, and for each of its rows `labels` (a class index, or -1) and
    `parts` (0, 1 or 2 for training, validation or test in the default split, or -1). The metadata holds `schema` and
    `class_names`.
    """

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = [  # noqa: RUF012  TFDS declares it.
        tfds.core.BuilderConfig(name=name, description=entry.credit) for name, entry in catalog.PUBLIC.items()
    ]

    def _info(self) -> tfds.core.DatasetInfo:
        for_each_row = tfds.features.Tensor(shape=(None,), dtype=np.int32)
        graph = tfds.features.Tensor(shape=(), dtype=np.str_)
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict({"graph": graph, "labels": for_each_row, "parts": for_each_row}),
            citation=self.builder_config.description,
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        data = load(self.builder_config.name)
        schema = tfgnn.create_schema_pb_from_graph_spec(data.subgraph([0]))
        self.info.metadata.update(schema=str(schema), class_names=data.task.class_names)
        return {"all_graphs": self._generate_examples(data)}

    def _generate_examples(self, data: GraphData) -> Iterator[tuple[int, dict[str, Any]]]:
        parts = np.full(data.num_rows, -1, np.int32)
        for part, rows in enumerate(data.split.parts.values()):
            parts[rows] = part
        for number in range(data.num_graphs):
            own = slice(number, number + 1) if data.task.level == "graph" else slice(None)
            graph = tfgnn.write_example(data.subgraph([number])).SerializeToString()
            yield number, {"graph": graph, "labels": data.labels[own], "parts": parts[own]}
