"""The optional libraries, and what any library warns of."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from kr.errors import Refusal


def optional(module: str, distribution: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise Refusal(f"This step needs {distribution}. Install kr with its extra: pip install '.[learning]'") from None


@contextmanager
def recorded(messages: list[str]) -> Iterator[None]:
    """Add to `messages` what libraries say about the data, such as a fit that did not converge, each once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", UserWarning)
        yield
    messages += sorted({" ".join(str(warning.message).split()) for warning in caught} - set(messages))
