import numpy as np
import tensorflow_datasets as tfds
import tensorflow_gnn as tfgnn

from tfgnn_agg.data import builders, catalog, load


def test_every_public_set_has_a_config():
    assert set(builders.TfgnnAgg.builder_configs) == set(catalog.PUBLIC)


def test_tfds_serves_what_load_reads(public_data, tmp_path):
    for name in ("mutag", "cora"):
        builder = builders.TfgnnAgg(config=name, data_dir=tmp_path)
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        records, info = builder.as_dataset("all_graphs"), builder.info
        spec = tfgnn.create_graph_spec_from_schema_pb(tfgnn.parse_schema(info.metadata["schema"]))
        batch, data = next(iter(records.batch(1000))), load(name)
        graph = tfgnn.parse_example(spec, batch["graph"]).merge_batch_to_components()
        assert tuple(info.metadata["class_names"]) == data.task.class_names
        np.testing.assert_array_equal(graph.edge_sets["edges"].adjacency.source, data.edge_sets["edges"].source)
        np.testing.assert_array_equal(np.ravel(batch["labels"]), data.labels)
        np.testing.assert_array_equal(np.flatnonzero(batch["parts"] == 2), data.split.test)
