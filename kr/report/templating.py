"""The Jinja2 environment that the report and the site share."""

import re
from collections.abc import Callable

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined

from kr.report.figure import Figure
from kr.report.tables import heading, number


def environment(
    *loaders: BaseLoader,
    link: Callable[[str], str | None] = lambda iri: None,
    source: Callable[[Figure], str] = Figure.data_uri,
) -> Environment:
    """`loaders` add templates. `link` gives the address for a result's IRI, and `source` that of a figure's image."""
    made = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("kr.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {"link": link, "source": source}
    made.filters |= {"number": number, "heading": heading, "around_code": re.compile(r"`(kr [^`]+|\w+)`").split}
    made.filters["css_class"] = lambda words: str(words).replace(" ", "-")
    return made
