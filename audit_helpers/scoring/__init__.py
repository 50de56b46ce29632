"""How texts are scored: the built-in styles, the user's own, and styles fitted to ratings. See docs/styles.md."""

from audit_helpers.scoring.batches import as_texts, without_thinking
from audit_helpers.scoring.shape import measure_styles

__all__ = ["as_texts", "measure_styles", "without_thinking"]
