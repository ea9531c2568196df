"""What a receiver is told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias
from urllib.parse import quote

from oddframe.store.alerts import StoredAlert
from oddframe.text import iso, printable

Notification: TypeAlias = Mapping[str, Any]

_LINES = 20


def described(incident: StoredAlert, console: str | None) -> dict[str, Any]:
    """An alert as JSON, with links where the console's address is known."""
    alert = incident.alert

    def link(kind: str, name: object) -> str | None:
        return console and f"{console.rstrip('/')}/{kind}/{quote(str(name), safe='')}"

    return asdict(alert) | {
        "first_rule": incident.first_rule,
        "state": alert.state,
        "started_at": iso(alert.started_at),
        "resolved_at": iso(alert.resolved_at),
        "url": link("alerts", alert.id),
        "frames": [
            asdict(frame) | {"event_time": iso(frame.event_time), "url": link("frames", frame.frame_id)}
            for frame in alert.frames
        ],
    }


def notification(identity: str, state: str, alerts: Sequence[Mapping[str, Any]]) -> Notification:
    lines = [printable(_line(alert)) for alert in alerts[:_LINES]]
    if len(alerts) > _LINES:
        lines.append(f"and {len(alerts) - _LINES} more")
    title = printable(f"[{state}] {_subject(alerts)}")
    return {"id": identity, "state": state, "title": title, "text": "\n".join(lines), "alerts": list(alerts)}


def _subject(alerts: Sequence[Mapping[str, Any]]) -> str:
    names = {alert["source"] or alert["rule"] for alert in alerts}
    reasons = ", ".join(reason for reason, _ in Counter(alert["reason"] for alert in alerts).most_common(3))
    return f"{names.pop() if len(names) == 1 else f'{len(names)} sources'}: {reasons}"


def _line(alert: Mapping[str, Any]) -> str:
    line = f"{alert['source'] or alert['rule']}: {alert['reason']}. {alert['evidence']} {alert['url'] or ''}"
    return line.rstrip()
