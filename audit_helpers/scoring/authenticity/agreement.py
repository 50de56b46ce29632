"""How well the score agrees with people's labels of empathy. benchmarks/validate_score.py measures it."""

from typing import NamedTuple


class Agreement(NamedTuple):
    """The AUC of the score on `texts` labelled texts of one public set, beside that of word count."""

    name: str
    task: str
    credit: str
    texts: int
    auc: float
    word_count_auc: float


AGREEMENT = (
    Agreement(
        "ESConv test",
        "reflection, affirmation or self-disclosure, against information or suggestion",
        "Liu et al. 2021, github.com/thu-coai/Emotional-Support-Conversation",
        texts=1526,
        auc=0.776,
        word_count_auc=0.470,
    ),
    Agreement(
        "iEval",
        "a chatbot's turns with an empathy rating (ER) of 4 or 5, against 1 or 2",
        "Svikhnushina, Filippova and Pu 2022, github.com/Sea94/ieval",
        texts=1586,
        auc=0.675,
        word_count_auc=0.698,
    ),
)

VALIDITY = 0.3
"""The mean of the score's correlations with the labels of those two sets, net of length, to one decimal."""
