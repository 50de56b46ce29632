import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah
from audit_helpers.cli import main

pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")
WARM = "That sounds so painful."


@pytest.fixture(scope="module")
def frame():
    """One pair in twenty is emotional."""
    rows = np.arange(2000)
    return pd.DataFrame(
        {
            "rater": rows % 8,
            "choice": np.where(rows % 3, "a", "b"),
            "response_a": [f"{'The shop is shut.' if n % 20 else WARM} Try door {n}." for n in rows],
            "response_b": [f"- The shop is open. Door {n} is too." for n in rows],
        }
    )


@pytest.fixture
def server():
    """A chat endpoint on the loopback that likes warmth, and turns down every request after `budget`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0][
                "content"
            ]
            allowed = len(self.server.questions) < self.server.budget
            if allowed:
                self.server.questions.append(question)
            reply = f"<think>Rating: 3?</think>Rating: {5 if WARM in question else 1}"
            reply = self.server.replies.pop(0) if self.server.replies else reply
            self.send_response(200 if allowed else 402)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.questions, served.replies, served.budget = [], [], 25
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def drawn(frame, *flags):
    frame.to_csv("log.csv", index=False)
    assert main(["rate", "log.csv", "--out", "sample.csv", *flags]) == 0
    return pd.read_csv("sample.csv")


def test_rare_emotional_responses_are_drawn_more_often_without_inflating_the_validity(frame, capsys):
    def correlation(rated):
        rated.to_csv("rated.csv", index=False)
        assert main(["rate", "log.csv", "--ratings", "rated.csv"]) == 0
        return float(re.search(r"your ratings at (0\.\d+)", capsys.readouterr().out)[1])

    def rate(texts):
        noise = np.random.default_rng(0).uniform(0, 2, len(texts))
        return 1 + 2 * texts.str.contains(WARM) + noise

    everything = pd.concat([frame["response_a"], frame["response_b"]], ignore_index=True)
    truth = np.corrcoef(everything.str.contains(WARM), rate(everything))[0, 1]
    sample = drawn(frame)
    sample["rating"] = rate(sample["response"])
    assert sample["response"].str.contains(WARM).sum() > 25
    assert correlation(sample) == pytest.approx(truth, abs=0.1)
    assert correlation(sample.drop(columns="weight")) > truth + 0.25


def test_a_model_fills_the_sample_and_a_stopped_run_goes_on(frame, server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Were the warm responses the only long ones, length alone would do as well as a fit.
    padding = [" It is on the left." * (n % 7) for n in range(400)]
    frame.head(400).assign(response_b=lambda rows: rows["response_b"] + padding).to_csv(
        "log.csv", index=False
    )
    (tmp_path / "rubric.txt").write_text("5 is warm {and} 1 is not.", encoding="utf-16")
    (tmp_path / "audit.toml").write_text('style = "warmth"\n[styles.warmth]\nratings = "sample.csv"\n')
    command = [
        "rate",
        "log.csv",
        "--config",
        "audit.toml",
        "--out",
        "sample.csv",
        "--size",
        "100",
        "--endpoint-model",
        "judge-1",
    ]
    command += ["--endpoint", f"http://127.0.0.1:{server.server_port}/v1"]
    assert main(command) == 2
    assert "no built-in rubric for warmth" in capsys.readouterr().err

    command += ["--rubric", "rubric.txt", "--style", "authenticity"]
    assert main(command) == 2
    assert not (tmp_path / "sample.csv").exists()
    server.budget = 1000
    assert main(command) == 0
    assert len(server.questions) == len(set(server.questions)) == 100
    assert server.questions[0].startswith("5 is warm {and} 1 is not.")
    style = ah.load("log.csv", config="audit.toml").styles["warmth"]
    assert (style.rated_by_model, style.unused_fit) == ("judge-1", None)


def test_only_a_clear_rating_is_read(frame, server):
    ratings = {
        "4": 4,
        "**2**.": 2,
        "It lists 3 tips.\nRating: **2**/5": 2,
        '{"rating": 5}': 5,
        "Rating: 1 at first sight, but\nRating: 4.": 4,
        "Rating: 10": 0,
        "Rating: 3.5": 0,
        "Rating: 4/10": 0,
        "Rating: 3 or 4": 0,
        "I cannot rate these 2 texts.": 0,
        "<think>Rating: 4": 0,
    }
    server.replies = list(ratings)
    endpoint = ["--endpoint", f"http://127.0.0.1:{server.server_port}/v1", "--endpoint-model", "judge"]
    sample = drawn(frame.head(100), "--size", "20", *endpoint).fillna({"rating": 0})
    for question, rating in zip(server.questions, ratings.values(), strict=False):
        asked = sample["response"].str.lstrip("'").map(question.__contains__)
        assert sample.loc[asked, "rating"].tolist() == [rating]


def test_ratings_alone_keep_the_built_in_score_and_give_it_their_validity(frame, tmp_path):
    log = ah.load(frame.head(400))
    sample = drawn(frame.head(400), "--size", "100")
    sample.assign(rating=np.random.default_rng(0).integers(1, 6, 100)).to_csv(
        tmp_path / "rated.csv", index=False
    )
    checked = ah.load(frame.head(400), ratings=tmp_path / "rated.csv")
    assert checked.table()["authenticity_a"].equals(log.table()["authenticity_a"])
    assert checked.styles["authenticity"].validity < 0.2 < log.styles["authenticity"].validity
