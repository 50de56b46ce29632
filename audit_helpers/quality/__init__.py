"""How good a log's labels are, which to redo, and how its model judges behave. See docs/quality.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
