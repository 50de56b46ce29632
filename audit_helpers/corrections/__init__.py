"""What to do about a supported shift: corrected labels, reward models trained on them, and a schedule."""
