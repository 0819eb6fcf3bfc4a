"""What a described file contributes to its recording."""

from kr.ontology.graph import Graph
from kr.terms import IRI, KR


def role_and_probe(description: Graph, file: IRI) -> tuple[str, str]:
    """Its role, such as `signal`, and the one probe that it belongs to, or "" if it is the whole recording's."""
    role = description.need(file, KR.fileRole)
    if probe := description.one(file, KR.probeName):
        return role, probe
    role, _, probe = role.partition(":")  # format 1 stored both in the role
    return role, probe
