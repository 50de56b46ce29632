"""What a supported shift does to a model, and what to do about it: correct, relabel or change the schedule."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
