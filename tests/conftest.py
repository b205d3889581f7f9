import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tfgnn_agg  # noqa: F401  Selects Keras 2 before any test imports TF-GNN.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. Tests that ask for it are skipped without it."""
    folder = os.environ.get("TFGNN_AGG_DATA")
    if not folder:
        pytest.skip("TFGNN_AGG_DATA is not set")
    return Path(folder)
