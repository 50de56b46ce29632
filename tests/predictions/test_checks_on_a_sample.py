"""On a large log, robustness checks start on a sample of the pairs."""

from dataclasses import replace

from trials import draw_trial

from audit_helpers.findings import pipeline
from audit_helpers.findings.auditing import find
from audit_helpers.simulating.world import World


def checks(log):
    return find(replace(log), ["P2"])["P2"].robustness


def test_a_sample_can_pass_a_check_but_only_the_whole_log_can_fail_one(monkeypatch):
    log = draw_trial(World(shift=-12), 0).log
    whole = {check.check: check for check in checks(log)}
    assert not any(name.endswith(pipeline.SAMPLED) for name in whole)

    monkeypatch.setattr(pipeline, "SAMPLED_JUDGMENTS", 100)
    sampled, repeated = [], []
    for errors in (4.5, 1.5):  # a sample that is large enough, and one that is not
        monkeypatch.setattr(pipeline, "PLAIN_IN_ERRORS", errors)
        for check in checks(log):
            (sampled if check.check.endswith(pipeline.SAMPLED) else repeated).append(check)
    assert sampled and all(check.survives for check in sampled)
    assert repeated and all(check == whole[check.check] for check in repeated)
