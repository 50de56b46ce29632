import numpy as np
import pytest

from audit_helpers.simulating.texts import write_pairs


@pytest.fixture(scope="session")
def written_pairs():
    return write_pairs(300, np.random.default_rng(0), 0.85)[["prompt", "response_a", "response_b"]]


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory, written_pairs):
    path = tmp_path_factory.mktemp("pairs") / "pairs.csv"
    written_pairs.to_csv(path, index=False)
    return path
