"""A typical `kr query` on the demo study, beside starting Python and importing rdflib. The target is 0.3 s."""

import sys
from pathlib import Path

from harness import KR, measure, scratch, typical

QUERY = 'SELECT * { ?r kr:step "group" ; kr:region/rdfs:label ?region ; kr:estimate ?x ; kr:adjustedPValue ?p }'

with scratch() as folder:
    kr = [*KR, "--store", Path(folder, "store")]
    measure(*kr, "demo", Path(folder, "demo"))
    print(f"kr query, first   {measure(*kr, 'query', QUERY)}")
    own, peer = (
        typical([measure(*command) for _ in range(5)])
        for command in ([*kr, "query", QUERY], [sys.executable, "-c", "import rdflib.plugins.sparql"])
    )
print(f"kr query          {own}   {own.seconds / peer.seconds:.2f} of importing rdflib's SPARQL engine ({peer})")
