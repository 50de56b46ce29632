import json

import pandas as pd
import pytest

from audit_helpers import score_authenticity
from audit_helpers.cli import main


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "log.csv"
    assert (
        main(["simulate", "--out", str(path), "--judgments", "600", "--raters", "8", "--world", "clean"]) == 0
    )
    return str(path)


def test_check_says_what_can_be_tested_and_what_is_missing(log, capsys):
    assert main(["check", log, "--map", "workload="]) == 0
    printed = capsys.readouterr().out
    assert "600 judgments, 8 raters" in printed
    assert "simulated" in printed
    assert "Measures that can be tested: side" in printed
    assert "Not tested: gold. The log has no gold answers." in printed
    assert "P1 Preferences change through a session: can be tested, within item" in printed
    assert "no measure of workload or stress" in printed


def test_check_prints_the_data_object(log, capsys):
    assert main(["check", log, "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["choices"] == pd.read_csv(log)["choice"].value_counts().to_dict()


def test_a_seed_fixes_the_simulated_log(log, tmp_path):
    for seed in ("0", "1"):
        main(
            [
                "simulate",
                "--out",
                str(tmp_path / "again.csv"),
                "--judgments",
                "600",
                "--raters",
                "8",
                "--world",
                "clean",
                "--seed",
                seed,
            ]
        )
        assert pd.read_csv(tmp_path / "again.csv").equals(pd.read_csv(log)) == (seed == "0")


@pytest.mark.parametrize(
    "flags", [["--raters", "2"], ["--shift", "80"], ["--seed", "-1"], ["--state-out", "survey.txt"]]
)
def test_an_impossible_simulation_is_refused(tmp_path, flags):
    assert main(["simulate", "--out", str(tmp_path / "log.csv"), *flags]) == 2
    assert not list(tmp_path.iterdir())


def test_a_rated_sample_gives_the_scores_fit(log, tmp_path, capsys):
    sample = tmp_path / "sample.csv"
    assert main(["rate", log, "--out", str(sample)]) == 0
    assert main(["rate", log, "--out", str(sample)]) == 2
    assert main(["rate", log, "--ratings", str(sample)]) == 2
    assert "sample.csv" in capsys.readouterr().err
    rated = pd.read_csv(sample)
    score = score_authenticity(rated["response"], rated["prompt"])["score"]
    rated.assign(rating=(1 + 4 * (score - score.min()) / (score.max() - score.min())).round()).to_csv(
        sample, sep=";", index=False
    )
    assert main(["rate", log, "--ratings", str(sample)]) == 0
    assert "On 150 rated responses, the score correlates with your ratings at 0.9" in capsys.readouterr().out
