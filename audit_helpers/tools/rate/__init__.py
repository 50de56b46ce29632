"""`rater-audit rate`: draw responses to rate, and have a model rate them."""
