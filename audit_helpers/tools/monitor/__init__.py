"""Keep a history of deliveries, and alert on a shift or a pushed process. See docs/monitor.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
