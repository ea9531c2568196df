"""What a receiver is told."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias
from urllib.parse import quote

from oddframe.records import Entry, Suspect
from oddframe.rules.metadata import flat, having
from oddframe.store.alerts import StoredAlert
from oddframe.text import iso, printable

Notification: TypeAlias = Mapping[str, Any]

_LINES = 20
_UNREPAIRED = {
    "accepted": "Not repaired: someone changed what counts as normal.",
    "retired": "Not repaired: the source was retired.",
    "rule removed": "Not repaired: its rule was removed.",
}


def described(incident: StoredAlert, console: str | None) -> dict[str, Any]:
    """An alert as JSON, with links where the console's address is known."""
    alert = incident.alert

    def link(kind: str, name: object) -> str | None:
        return console and f"{console.rstrip('/')}/{kind}/{quote(str(name), safe='')}"

    def listed(frame: Suspect) -> dict[str, Any]:
        url = link("frames", frame.frame_id)
        more = {"event_time": iso(frame.event_time), "url": url}
        if isinstance(frame, Entry):
            more["picture_url"] = url and f"{link('api/frames', frame.frame_id)}/picture"
        return asdict(frame) | more

    return asdict(alert) | {
        "first_rule": incident.first_rule,
        "state": alert.state,
        "ending": incident.ending,
        "started_at": iso(alert.started_at),
        "resolved_at": iso(alert.resolved_at),
        "url": link("alerts", alert.id),
        "frames": list(map(listed, alert.frames)),
    }


def notification(identity: str, state: str, alerts: Sequence[Mapping[str, Any]]) -> Notification:
    words = {_unrepaired(alert) or state for alert in alerts}
    title = printable(f"[{words.pop() if len(words) == 1 else 'ended'}] {_subject(alerts)}")
    return {"id": identity, "state": state, "title": title, "text": text(alerts), "alerts": list(alerts)}


def text(alerts: Sequence[Mapping[str, Any]], fits: Callable[[str], bool] = lambda _: True) -> str:
    """A line for each of the first alerts, and the others by name. A digest's entries follow its line.

    To fit, it gives up entries, then lines, and then names.
    """
    count, shown = len(alerts), min(len(alerts), _LINES)
    texts = [[_line(alert), *_entries(alert)] for alert in alerts[:shown]]
    choices = [(entries, shown, count) for entries in range(max(map(len, texts), default=0) - 1, 0, -1)]
    choices += [(0, lines, count) for lines in range(shown, 0, -1)]
    if count > 1:
        choices += [(0, 0, named) for named in range(count, 0, -1)]
    for entries, lines, named in choices:
        by_reason: dict[str, list[str]] = {}
        for alert in alerts[lines:named]:
            heading = ", ".join(filter(None, (alert["reason"], _unrepaired(alert))))
            by_reason.setdefault(heading, []).append(alert["source"] or alert["rule"])
        rest = [f"{heading}: {', '.join(names)}" for heading, names in by_reason.items()]
        more = [f"and {count - named} more"] if named < count else []
        first = [line for each in texts[:lines] for line in each[: 1 + entries]]
        if fits(body := "\n".join(map(printable, [*first, *rest, *more]))):
            break
    return body


def explanation(alert: Mapping[str, Any]) -> str:
    """The evidence, unless there is an end to explain."""
    return _UNREPAIRED.get(_unrepaired(alert)) or str(alert["evidence"])


def _unrepaired(alert: Mapping[str, Any]) -> str:
    """How it ended, if that was not by repair. What 0.1 left in the outbox has no `ending`."""
    return str(alert["ending"]) if alert.get("ending") in _UNREPAIRED else ""


def _subject(alerts: Sequence[Mapping[str, Any]]) -> str:
    names = {alert["source"] or alert["rule"] for alert in alerts}
    reasons = ", ".join(reason for reason, _ in Counter(alert["reason"] for alert in alerts).most_common(3))
    return f"{names.pop() if len(names) == 1 else f'{len(names)} sources'}: {reasons}"


def _line(alert: Mapping[str, Any]) -> str:
    line = f"{alert['source'] or alert['rule']}: {alert['reason']}. {explanation(alert)} {alert['url'] or ''}"
    return line.rstrip()


def _entries(alert: Mapping[str, Any]) -> list[str]:
    """A line for each frame of a digest. Other alerts' frames have no reason, nor have those of 0.1's digests."""
    lines = []
    for place, entry in enumerate((each for each in alert.get("frames", ()) if each.get("reason")), 1):
        facts = [
            entry["reason"],
            f"surprise {entry['surprise']:.1f}",
            entry["copies"] > 1 and f"{entry['copies']} copies",
            entry["message_id"] and f"id {entry['message_id']}",
            *(having(*field) for field in flat(entry["meta"]).items()),
        ]
        source = "" if alert["source"] else f"{entry['source']}: "
        lines.append(f"{place}. {source}{', '.join(filter(None, facts))} {entry['url'] or ''}".rstrip())
    return lines
