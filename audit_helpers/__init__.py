"""Audit preference data for rater state shift."""
