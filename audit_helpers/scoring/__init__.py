"""How texts are scored: the built-in styles, the user's own, and styles fitted to ratings. See docs/styles.md."""
