"""How texts are scored: the built-in styles, the user's own, and styles fitted to ratings. See docs/styles.md."""

from audit_helpers.measuring.styles.batches import as_texts
from audit_helpers.measuring.styles.shape import measure_styles
from audit_helpers.measuring.styles.thinking import without_thinking

__all__ = ["as_texts", "measure_styles", "without_thinking"]
