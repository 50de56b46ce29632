import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from audit_helpers.scoring.authenticity import AGREEMENT, VALIDITY, measure_authenticity
from audit_helpers.scoring.fitting import validity_net_of_length
from audit_helpers.scoring.shape import measure_styles

benchmark = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "validate_score.py"))


def test_the_published_agreement_is_current(public_data):
    held_out = [benchmark.read_esconv(public_data, "test"), benchmark.read_ieval(public_data)]
    correlations = []
    for published, table in zip(AGREEMENT, held_out, strict=True):
        labels = table["label"].to_numpy()
        parts = measure_authenticity(table["response"]).astype(float)
        score = parts["score"].to_numpy()
        assert (parts.astype("float32") == parts).all(
            axis=None
        )  # A log holds the score's parts in that type.
        words = measure_styles(table["response"])["words"].to_numpy()
        assert published.texts == len(table)
        assert published.auc == round(roc_auc_score(labels, score), 3)
        assert published.word_count_auc == round(roc_auc_score(labels, words), 3)
        bands = benchmark.length_bands(words)
        assert benchmark.auc(labels, score, bands) > benchmark.auc(labels, words, bands)
        correlations.append(validity_net_of_length(score, labels, np.log1p(words)))
    assert round(np.mean(correlations), 1) == VALIDITY


def test_unemotional_logs_mostly_score_zero(public_data):
    for name, responses in benchmark.read_log_responses(public_data).items():
        measured = measure_authenticity(responses)
        assert measured["emotional"].mean() <= 0.02, name
        assert (measured["score"] == 0).mean() > 0.7, name
        assert measured["covered"].mean() > 0.99, name


def test_the_benchmarks_auc_is_scikit_learns_pooled_over_bands():
    labels, values, bands = np.random.default_rng(0).integers([2, 6, 3], size=(200, 3)).T
    within = [(labels[bands == band], values[bands == band]) for band in range(3)]
    expected = np.average(
        [roc_auc_score(*band) for band in within], weights=[y.sum() * (1 - y).sum() for y, _ in within]
    )
    assert benchmark.auc(labels == 1, values, bands) == pytest.approx(expected)
