"""What a receiver is told."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias
from urllib.parse import quote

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

    return asdict(alert) | {
        "first_rule": incident.first_rule,
        "state": alert.state,
        "ending": incident.ending,
        "started_at": iso(alert.started_at),
        "resolved_at": iso(alert.resolved_at),
        "url": link("alerts", alert.id),
        "frames": [
            asdict(frame) | {"event_time": iso(frame.event_time), "url": link("frames", frame.frame_id)}
            for frame in alert.frames
        ],
    }


def notification(identity: str, state: str, alerts: Sequence[Mapping[str, Any]]) -> Notification:
    words = {_unrepaired(alert) or state for alert in alerts}
    title = printable(f"[{words.pop() if len(words) == 1 else 'ended'}] {_subject(alerts)}")
    return {"id": identity, "state": state, "title": title, "text": text(alerts), "alerts": list(alerts)}


def text(alerts: Sequence[Mapping[str, Any]], fits: Callable[[str], bool] = lambda _: True) -> str:
    """A line for each of the first alerts, and the others by name. To fit, it gives up lines, and then names."""
    count = len(alerts)
    choices = [(lines, count) for lines in range(min(count, _LINES), 0, -1)]
    if count > 1:
        choices += [(0, named) for named in range(count, 0, -1)]
    for lines, named in choices:
        by_reason: dict[str, list[str]] = {}
        for alert in alerts[lines:named]:
            heading = ", ".join(filter(None, (alert["reason"], _unrepaired(alert))))
            by_reason.setdefault(heading, []).append(alert["source"] or alert["rule"])
        rest = [f"{heading}: {', '.join(names)}" for heading, names in by_reason.items()]
        more = [f"and {count - named} more"] if named < count else []
        if fits(body := "\n".join(map(printable, [*map(_line, alerts[:lines]), *rest, *more]))):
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
