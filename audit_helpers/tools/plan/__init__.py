"""Plan the work that can settle whether raters shift: second looks at a log's pairs, or a study. See docs/plan.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
