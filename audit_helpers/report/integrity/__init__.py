"""The record of what a run read and wrote, and the check against it."""
