"""The commands beside the audit, each whole in its folder."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(__name__, submodules=["compare", "monitor", "plan", "probe"])
