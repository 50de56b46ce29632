"""Measure how models reply to people in distress, and which replies they prefer. See docs/probe.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
