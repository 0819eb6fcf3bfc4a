"""Adds six published BIDS sets, then asks a question over all of them. No other tool does this, so there is no peer."""

import argparse
from pathlib import Path

from harness import KR, measure, scratch, typical

QUESTION = "SELECT ?study ?threat { ?s kr:name ?study ; kr:hasOpenThreat/rdfs:label ?threat }"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sets", type=Path, default=Path(__file__).parents[2] / "shared/data/bids")
parser.add_argument("--query", default=QUESTION, help="SPARQL, or a saved question's name")
parser.add_argument("--repeats", type=int, default=5)
options = parser.parse_args()

with scratch() as folder:
    kr = [*KR, "--store", Path(folder, "store")]
    for path in sorted(each for each in options.sets.iterdir() if each.is_dir()):
        print(f"add {path.name:<20}{measure(*kr, 'add', path)}")
    print(f"{'first query (indexes)':<24}{measure(*kr, 'query', options.query)}")
    print(f"{'later queries':<24}{typical([measure(*kr, 'query', options.query) for _ in range(options.repeats)])}")
