"""Tells apart people whom the files call alike: by their role in a dyad, or by their number in a group."""


def with_own_names(recordings: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """The recordings' keys, with `parent` of dyad `d1` as the participant `d1_parent`, whose `role` is `parent`.

    Names are roles if several dyads have only two names between them. Someone who is in many dyads, as an
    experimenter may be, has partners with other names, and so stays one person.
    """
    recordings = _by_group(recordings)
    all_keys = recordings.values()
    if not all("dyad" in keys and "role" not in keys for keys in all_keys):
        return recordings
    if len({keys["dyad"] for keys in all_keys}) < 2 or len({keys["participant"] for keys in all_keys}) > 2:
        return recordings
    return {
        name: keys | {"participant": f"{keys['dyad']}_{keys['participant']}", "role": keys["participant"]}
        for name, keys in recordings.items()
    }


def _by_group(recordings: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """Nobody is in two groups, so where groups repeat a name, `01` of `control` is the participant `control_01`."""
    members = {(keys.get("group"), keys["participant"]) for keys in recordings.values()}
    if len(members) == len({name for _, name in members}) or not all(group for group, _ in members):
        return recordings
    if any("dyad" in keys for keys in recordings.values()):
        return recordings
    return {name: keys | {"participant": f"{keys['group']}_{keys['participant']}"} for name, keys in recordings.items()}
