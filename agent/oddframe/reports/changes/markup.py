"""A tree of elements, which a file holds as HTML and the console builds from JSON. Strings are only ever text."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any, NamedTuple

from oddframe.text import printable

_VOID = ("img", "meta")


class Node(NamedTuple):
    """The arguments of `h` in the console's dom.js."""

    name: str
    """A tag and its classes: "div.card.padded"."""
    attributes: dict[str, Any]
    children: list[Any]


def h(name: str, attributes: dict[str, Any] | None = None, *children: Any) -> Node:
    """Children may be nested in lists. Those that are empty, None or False are left out."""
    # A file's name may hold what no encoding takes.
    given = {
        key: printable(value) if isinstance(value, str) else value
        for key, value in (attributes or {}).items()
    }
    return Node(
        name, {key: value for key, value in given.items() if value is not None}, list(_flat(children))
    )


def _flat(children: Iterable[Any]) -> Iterator[Node | str]:
    for child in filter(None, children):
        if isinstance(child, Node):
            yield child
        elif isinstance(child, str):
            yield printable(child)
        else:
            yield from _flat(child)


def as_html(node: Node | str) -> str:
    if isinstance(node, str):
        return escape(node)
    tag, *classes = node.name.split(".")
    style = ";".join(f"{key}:{value}" for key, value in node.attributes.get("style", {}).items())
    attributes = node.attributes | {"class": " ".join(classes), "style": style}
    given = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value != "")
    return f"<{tag}{given}>" + ("" if tag in _VOID else f"{''.join(map(as_html, node.children))}</{tag}>")
