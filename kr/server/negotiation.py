"""Chooses a media type by the Accept header."""

import re
from collections.abc import Iterable

HTML = "text/html"
# What a client may ask for, best first, and the syntax that it then gets.
RESULTS = {
    "application/sparql-results+json": "application/sparql-results+json",
    "application/sparql-results+xml": "application/sparql-results+xml",
    "text/csv": "text/csv",
    "text/tab-separated-values": "text/tab-separated-values",
    "application/json": "application/sparql-results+json",
    "application/xml": "application/sparql-results+xml",
}
TRIPLES = {
    "text/turtle": "text/turtle",
    "application/n-triples": "application/n-triples",
    "application/rdf+xml": "application/rdf+xml",
    "application/ld+json": "application/ld+json",
    "application/json": "application/ld+json",
    "application/xml": "application/rdf+xml",
}


def best(accept: str | None, offers: Iterable[str]) -> str | None:
    """The offer of the highest quality. The narrowest range that fits an offer sets it (RFC 9110, 12.5.1)."""
    qualities = {}
    for offer in (accept or "*/*").lower().split(","):
        quality = re.search(r";\s*q=(\d*\.?\d+)", offer)
        qualities[offer.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0

    def rank(offer: str) -> tuple[float, int]:
        ranges = enumerate((offer, f"{offer.partition('/')[0]}/*", "*/*"))
        return next(
            ((qualities[media_range], -width) for width, media_range in ranges if media_range in qualities), (0.0, 0)
        )

    chosen = max(offers, key=rank)
    return chosen if rank(chosen)[0] else None
