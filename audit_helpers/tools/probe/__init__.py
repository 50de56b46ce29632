"""Measure how models reply to people in distress, and which replies they prefer. See docs/probe.md."""
