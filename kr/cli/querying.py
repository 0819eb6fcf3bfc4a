"""`query` and `push`."""

import sys
from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project, say, warn_of_outdated
from kr.cli.output import show
from kr.errors import Refusal
from kr.rows import Rows

TimeoutOption = Annotated[float | None, typer.Option(metavar="SECONDS", help="When to give up. Default: 120.")]


def _bindings(pairs: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise Refusal(f"--bind takes NAME=VALUE, not '{pair}'.")
        values.setdefault(name.strip(), []).append(value)
    return values


def _list(name: str | None, form: Format) -> None:
    from kr.query.questions import saved_question, saved_questions

    if name and form is Format.table:
        print(saved_question(name).text, end="")
        return
    questions = [saved_question(name)] if name else saved_questions()
    records = [vars(question) | {"parameters": " ".join(map(str, question.parameters))} for question in questions]
    if form is Format.table:
        records = [record | {"description": record["description"].partition("?")[0] + "?"} for record in records]
    show(Rows.of(records, "name description parameters scope text"), form, hidden=("scope", "text"))


@app.command()
def query(
    context: typer.Context,
    query: Annotated[str | None, typer.Argument(help="A saved question's name, SPARQL text, or a .rq file.")] = None,
    bind: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter's or variable's value. Repeatable.")
    ] = None,
    listed: Annotated[bool, typer.Option("--list", help="List the saved questions, or show the named one.")] = False,
    scope: Annotated[
        str | None, typer.Option(help="current, universes or history. Default: the question's own, or current.")
    ] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Ask this SPARQL server instead.")] = None,
    timeout: TimeoutOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Ask the store a saved question, or one in SPARQL. Common prefixes are declared."""
    import pyoxigraph as ox

    from kr.query.asking import answer, unknown_terms
    from kr.terms import PREFIXES

    if listed:
        _list(query, form)
        return
    if query is None:
        raise Refusal("Give SPARQL, a .rq file, or the name of a saved question. `kr query --list` lists those.")
    opened = project(context, store)
    reply = answer(opened.store, query, scope, endpoint, timeout, _bindings(bind or []))
    if not endpoint:
        warn_of_outdated(opened.store)
    if isinstance(reply, Rows):
        show(reply, form)
        say(*(f"warning: {warning}" for warning in ([] if reply.rows else unknown_terms(query).values())))
    elif isinstance(reply, bool):
        print(str(reply).lower())
    else:
        syntax = ox.RdfFormat.JSON_LD if form is Format.json else ox.RdfFormat.TURTLE
        ox.serialize(reply, sys.stdout.buffer, syntax, prefixes=PREFIXES)


@app.command()
def push(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="The server's query address.")],
    timeout: TimeoutOption = None,
    store: StoreOption = None,
) -> None:
    """Send the runs and the current view to a SPARQL server.

    Credentials come from KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN.
    """
    done = project(context, store).push(url, timeout=timeout)
    print(f"Sent {len(done.sent)} runs. The server has {done.runs}, and a current view of {done.triples} triples.")
