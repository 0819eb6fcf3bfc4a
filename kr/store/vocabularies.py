"""The vocabularies that were loaded into a store: a file for each, named by its SHA-256."""

import gzip
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kr import digest
from kr.ontology.loaded import LoadedTerms
from kr.ontology.vocabulary_files import Term, Vocabulary, read_vocabulary
from kr.store import atomic
from kr.store.folder import StoreFolder


@dataclass
class Loaded:
    """`replaced` says that the store had another release of this vocabulary."""

    name: str
    terms: int
    replaced: bool


def _decoded(store: StoreFolder, path: Path) -> tuple[int, Vocabulary]:
    """With how many releases of it this store had loaded before."""
    fields = json.loads(gzip.decompress(store.read(path)))
    terms = {
        iri: Term(label, synonyms, definition, [tuple(pair) for pair in above], obsolete)
        for iri, (label, synonyms, definition, above, obsolete) in fields["terms"].items()
    }
    return fields["release"], Vocabulary(fields["name"], terms, fields["prefixes"])


def _latest_releases(store: StoreFolder) -> list[Vocabulary]:
    """A merge can bring an earlier release back."""
    releases = sorted((_decoded(store, path) for path in store.listed("vocabularies")), key=lambda pair: pair[0])
    return list({vocabulary.name: vocabulary for _, vocabulary in releases}.values())


def loaded_terms(store: StoreFolder) -> LoadedTerms:
    return LoadedTerms(partial(_latest_releases, store))


def load_vocabulary(store: StoreFolder, path: Path) -> Loaded:
    vocabulary = read_vocabulary(path)
    store.create()
    with store.locked():
        stored = {file: _decoded(store, file) for file in store.listed("vocabularies")}
        earlier = {file: pair for file, pair in stored.items() if pair[1].name == vocabulary.name}
        is_new = [other for _, other in earlier.values()] != [vocabulary]
        if is_new:
            terms = {iri: list(vars(term).values()) for iri, term in vocabulary.terms.items()}
            release = max((number + 1 for number, _ in earlier.values()), default=0)
            fields = {"name": vocabulary.name, "release": release, "prefixes": vocabulary.prefixes, "terms": terms}
            content = gzip.compress(json.dumps(fields).encode(), 6, mtime=0)
            atomic.write(store.root / "vocabularies" / digest.of_bytes(content), content)
            for file in earlier:
                file.unlink()
    return Loaded(vocabulary.name, len(vocabulary.terms), is_new and bool(earlier))
