"""A seeded simulator of labelling teams, with known truth."""
