"""How well the score agrees with people's labels of empathy. benchmarks/validate_score.py measures it."""

from typing import NamedTuple

__all__ = ["AGREEMENT", "VALIDITY", "Agreement"]


class Agreement(NamedTuple):
    """The AUC of the score on `texts` labelled texts of one public set, beside that of word count."""

    name: str
    task: str
    credit: str
    texts: int
    auc: float
    word_count_auc: float


AGREEMENT: tuple[Agreement, ...] = (
    Agreement(
        "ESConv dev",
        "reflection, affirmation or self-disclosure, against information or suggestion",
        "Liu et al. 2021, github.com/thu-coai/Emotional-Support-Conversation",
        1703,
        0.74,
        0.43,
    ),
)

VALIDITY = 0.3
"""The score's correlation with those labels."""
