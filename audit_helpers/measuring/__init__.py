"""From plain judgments to numbers: styles, items, sessions and states."""
