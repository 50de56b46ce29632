import io
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import audit_helpers as ah
from audit_helpers.cli import main


def team_log(seed=0, along=None, raters=30, sessions=5, length=40, pauses=None, texts=False):
    """A simulated log that owes nothing to the package's simulator, and the chance of `a` when fresh.

    `along(work)` is the change in the log odds for the authenticity gap. Sides are shuffled.
    `pauses` is the minutes of a pause at a random place in each session.
    """
    rng = np.random.default_rng(seed)
    work = pd.MultiIndex.from_product(
        [range(raters), range(sessions), range(length)], names=["rater", "day", "position"]
    ).to_frame(index=False)
    session, count = (work["rater"] * sessions + work["day"]).to_numpy(), len(work)
    paused_at = rng.integers(length // 4, length, raters * sessions)[session]
    work["since_pause"] = 2 * np.where(
        work["position"] >= paused_at, work["position"] - paused_at, work["position"]
    )
    work["minutes"] = 2 * work["position"] + (pauses or 0) * (work["position"] >= paused_at)
    work["hour"] = rng.uniform(7, 17, raters * sessions)[session] + work["minutes"] / 60
    work["stress"] = rng.integers(1, 10, raters * sessions)[session]
    item, side = rng.permutation(count) // 3, rng.choice([-1, 1], count)
    gap, merit = rng.normal(0, [[1], [1.5]], (2, count // 3 + 1))[:, item] * side
    fresh = merit + 0.7 * gap
    chose_a = rng.random(count) < expit(fresh + (along(work) if along else 0) * gap)
    seconds = ((work["day"] * 24 + work["hour"]) * 3600).round()
    frame = pd.DataFrame(
        {
            "rater": "person-" + work["rater"].astype(str),
            "time": pd.Timestamp("2026-03-02", tz="UTC") + pd.to_timedelta(seconds, unit="s"),
            "item": [f"pair-{number}" for number in item],
            "choice": np.where(rng.random(count) < 0.08, "tie", np.where(chose_a, "a", "b")),
            "authenticity_a": gap / 2,
            "authenticity_b": -gap / 2,
            "stress": work["stress"],
        }
    )
    if texts:
        one, other = ("=one " + frame["item"]).to_numpy(), ("- other, é\n" + frame["item"]).to_numpy()
        frame["prompt"] = [f"prompt {number // 2}" for number in item]
        frame["response_a"], frame["response_b"] = (
            np.where(side > 0, one, other),
            np.where(side > 0, other, one),
        )
    return frame, np.where(frame["choice"] == "tie", 0.5, expit(fresh))


def tiring(work):
    return -0.01 * work["minutes"]


@pytest.fixture(scope="session")
def make_log():
    return team_log


@pytest.fixture(scope="session")
def tired():
    """The frame, with texts, and the fresh chances."""
    return team_log(along=tiring, texts=True)


@pytest.fixture(scope="session")
def textless():
    """The same frame, which is quicker to load without its texts."""
    return team_log(along=tiring)[0]


def run_correct(folder, frame, *flags, method="reweight", out="out.parquet"):
    """Gives the file that was written, or the exit code; and what was printed."""
    frame.to_parquet(folder / "log.parquet")
    arguments = [folder / "log.parquet", "--method", method, "--out", folder / out, *flags]
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        code = main(["correct", *map(str, arguments)])
    if code:
        return code, said.getvalue()
    if out.endswith(".jsonl"):
        return pd.read_json(folder / out, lines=True), said.getvalue()
    return (pd.read_csv if out.endswith(".csv") else pd.read_parquet)(folder / out), said.getvalue()


@pytest.fixture
def correct(tmp_path):
    return partial(run_correct, tmp_path)


@pytest.fixture(scope="session")
def tired_corrected(tired, tmp_path_factory):
    """By method, what `correct` gives for the tired team."""
    folder, outs = tmp_path_factory.mktemp("tired"), {"reweight": "out.parquet", "normalise": "out.jsonl"}
    return cache(lambda method: run_correct(folder, tired[0], method=method, out=outs[method]))


@pytest.fixture(scope="session")
def audit_of():
    return lambda frame, **settings: ah.audit(ah.load(frame, **settings), ["P1", "P2", "P3"])


@pytest.fixture(scope="session")
def scope_of(audit_of):
    return lambda frame: ah.corrections.choose_scopes(audit_of(frame))[0]


@pytest.fixture(scope="session")
def after_lunch(scope_of):
    """The scope of a team whose taste steps down at 13:00."""
    return scope_of(team_log(along=lambda work: -0.9 * (work["hour"] >= 13))[0])


@pytest.fixture(scope="session")
def stressed(audit_of):
    """The frame, the fresh chances and the audit of a team whose taste follows stress."""
    frame, fresh = team_log(along=lambda work: -0.14 * (work["stress"] - 1))
    return frame, fresh, audit_of(frame)


@pytest.fixture(scope="session")
def tired_scope(tired, scope_of):
    return scope_of(tired[0])


@pytest.fixture(scope="session")
def tired_bias(tired_scope):
    return ah.corrections.measure_bias(tired_scope.log, tired_scope.to_correct)


@pytest.fixture(scope="session")
def tired_ratings():
    """Ratings that grow lenient and lose their taste: the frame, the ratings when fresh, and the log."""
    frame, _ = team_log()
    rng, item, lateness = np.random.default_rng(0), pd.factorize(frame["item"])[0], frame.index % 40 / 40
    style, merit = rng.normal(size=(2, item.max() + 1))[:, item]
    fresh = 45 + 8 * style + 6 * merit + rng.normal(0, 15, len(frame))
    rating = (fresh + lateness.to_numpy() * (10 - 8 * style)).clip(0, 100).round()
    frame = frame[["rater", "time", "item"]].assign(rating=rating, authenticity=style)
    return frame, fresh, ah.load(frame, scale=(0, 100))
