"""The figures. Every module in this folder may register some, with `kr.report.registry.draws`."""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):
    import_module(f"kr.report.drawings.{_module.name}")
