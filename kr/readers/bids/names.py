"""The entities in a BIDS file's name, and the keys that they stand for."""

Entities = dict[str, str]
_COLUMNS = {"sub": "participant", "ses": "session", "acq": "acquisition"}


def split_name(name: str) -> tuple[Entities, str]:
    """The entities of a file's name, and its suffix with the extension."""
    *pairs, suffix = name.split("_")
    return {entity: value for entity, _, value in (pair.partition("-") for pair in pairs)}, suffix


def keys_of(entities: Entities) -> dict[str, str]:
    """A participant keeps the prefix, as in participants.tsv."""
    return {
        _COLUMNS.get(entity, entity): f"sub-{value}" if entity == "sub" else value for entity, value in entities.items()
    }


def recording_name(entities: Entities) -> str:
    return "/".join(keys_of(entities).values())
