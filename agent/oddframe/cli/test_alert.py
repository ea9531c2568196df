import time
import uuid
from dataclasses import replace

import click

from oddframe.cli.configured import settings
from oddframe.cli.logs import start_logging
from oddframe.cli.options import Name
from oddframe.cli.output import format_option, print_rows
from oddframe.errors import DeliveryError
from oddframe.records import Alert


@click.command("test-alert")
@click.option("--receiver", "names", type=Name(), multiple=True, help="Only this receiver. May be repeated.")
@format_option
def command(names: tuple[str, ...], form: str) -> None:
    """Send each receiver a test alert, and say whether it arrived.

    The alert fires and resolves, but stays open where a receiver would otherwise pass it on to nobody.
    """
    from oddframe.notify import receivers
    from oddframe.notify.notification import described, notification
    from oddframe.store.alerts import StoredAlert

    start_logging()
    tables = settings()
    known = {each.name: each for each in tables.receivers}
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"there is no receiver called {unknown[0]!r}; there are: {', '.join(known)}")
    firing = Alert(
        uuid.uuid4().hex, "test", "test", "test", time.time(), "test", "Sent by `oddframe test-alert`."
    )
    rows = []
    for each in (known[name] for name in names or known):
        for name, receiver in receivers.build(each, tables.kafka_client).items():
            row = {
                "receiver": name,
                "kind": each.kind,
                "delivered": True,
                "error": None,
                "note": receiver.test_note,
            }
            try:
                for alert in (
                    [firing] if receiver.test_note else [firing, replace(firing, resolved_at=time.time())]
                ):
                    notified = described(StoredAlert(alert, alert.rule, []), None)
                    receiver.send(notification(str(uuid.uuid4()), alert.state, [notified]))
            except DeliveryError as failure:
                row |= {"delivered": False, "error": str(failure), "note": None}
            rows.append(row)
    print_rows(("receiver", "kind", "delivered", "error", "note"), rows, form)
    if any(row["error"] for row in rows):
        raise SystemExit(1)
