import numpy as np
import tensorflow as tf

from pipelines import runner_heterogeneous


def test_the_runner_trains_and_its_export_needs_no_xla(server, tmp_path):
    result = runner_heterogeneous.run(tmp_path, epochs=1, num_examples=32)
    examples = [runner_heterogeneous.example(np.random.default_rng(seed)) for seed in range(3)]
    expected = result.trained_model(result.preprocess_model(tf.constant(examples))[0])
    found = np.array(server(tmp_path / "export", instances=examples)["predictions"])
    assert found.shape == (3, 1)
    np.testing.assert_allclose(found, expected, atol=1e-4)
