"""Who carries out a run. kr records this only if `KR_AGENT` says it: never the name of a login or a machine."""

import os
import re
from dataclasses import dataclass

from kr.errors import Refusal

_STATED = re.compile(r"(?P<name>[^<>]*?)\s*(?:<(?P<address>https?://[^\s<>]+)>|(?P<bare>https?://[^\s<>]+))?")


@dataclass(frozen=True)
class Agent:
    name: str | None
    address: str | None


def stated_agent() -> Agent | None:
    stated = os.environ.get("KR_AGENT", "").strip()
    if not (match := _STATED.fullmatch(stated)):
        raise Refusal("KR_AGENT must be a name, a web address such as an ORCID's, or both: NAME <ADDRESS>.")
    return Agent(match["name"] or None, match["address"] or match["bare"]) if stated else None
