"""Tells apart the people of different dyads whom the files call by their role."""


def with_own_names(recordings: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """The recordings' keys, with `parent` of dyad `d1` as the participant `d1_parent`, whose `role` is `parent`.

    Names are roles if several dyads have only two names between them. Someone who is in many dyads, as an
    experimenter may be, has partners with other names, and so stays one person.
    """
    all_keys = recordings.values()
    if not all("dyad" in keys and "role" not in keys for keys in all_keys):
        return recordings
    if len({keys["dyad"] for keys in all_keys}) < 2 or len({keys["participant"] for keys in all_keys}) > 2:
        return recordings
    return {
        name: keys | {"participant": f"{keys['dyad']}_{keys['participant']}", "role": keys["participant"]}
        for name, keys in recordings.items()
    }
