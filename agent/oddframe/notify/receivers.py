"""The places that a notification can go. `send` returns once it is accepted, or raises DeliveryError."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any, Protocol

import httpx
import structlog

from oddframe.config.receivers import (
    AlertmanagerSettings,
    AppriseSettings,
    ReceiverSettings,
    TopicSettings,
    WebhookSettings,
)
from oddframe.errors import ConfigError, DeliveryError, StreamError
from oddframe.notify.notification import Notification
from oddframe.text import iso

log = structlog.get_logger()

REMIND_EVERY = 60.0
# Alertmanager takes an alert for resolved once this passes, so it has to outlast a restart of the agent.
_VALID_FOR = 15 * REMIND_EVERY
# Chats read mentions and links even in plain text, and a source's name comes from its messages.
_CHAT_MARKUP = re.compile(r"@|<(?=!|\w+:)|\](?=\()")


class Receiver(Protocol):
    def send(self, notification: Notification) -> None: ...


class Log:
    def send(self, notification: Notification) -> None:
        write = log.warning if notification["state"] == "firing" else log.info
        for alert in notification["alerts"]:
            metadata = {key: alert[key] for key in ("source", "rule", "kind", "reason", "evidence", "id")}
            write(
                f"alert {notification['state']}",
                **metadata,
                frames=[frame["frame_id"] for frame in alert["frames"]],
            )


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        self._settings = settings

    def send(self, notification: Notification) -> None:
        url = self._settings.url.get_secret_value()
        _post(self._settings, url, notification, {"Idempotency-Key": notification["id"]})


class Alertmanager:
    def __init__(self, settings: AlertmanagerSettings) -> None:
        self._settings = settings

    def send(self, notification: Notification) -> None:
        base = self._settings.url.get_secret_value().rstrip("/").removesuffix("/api/v2/alerts")
        alerts = [self._posted(alert, notification["state"]) for alert in notification["alerts"]]
        _post(self._settings, f"{base}/api/v2/alerts", alerts, {})

    def _posted(self, alert: Mapping[str, Any], state: str) -> dict[str, Any]:
        # Labels are the alert's identity there, so all that may change is an annotation.
        labels = {"alertname": alert["first_rule"], "source": alert["source"], "oddframe_alert": alert["id"]}
        annotations = {"summary": alert["reason"], "description": alert["evidence"], "kind": alert["kind"]}
        # Event time may run ahead of Alertmanager's clock, where an end in the future means still firing.
        now = time.time()
        return {
            "labels": self._settings.labels | {name: value for name, value in labels.items() if value},
            "annotations": annotations,
            "startsAt": min(alert["started_at"], iso(now - 1)),
            "endsAt": iso(now if state == "resolved" else now + _VALID_FOR),
            **({"generatorURL": alert["url"]} if alert["url"] else {}),
        }


class Topic:
    def __init__(self, settings: TopicSettings, client: Mapping[str, object]) -> None:
        self._settings, self._client = settings, client

    def send(self, notification: Notification) -> None:
        from kafka import KafkaProducer
        from kafka.errors import KafkaError

        from oddframe.kafka_client import connect

        patience = {"bootstrap_timeout_ms": 10_000, "max_block_ms": 10_000, "request_timeout_ms": 10_000}
        try:
            with closing(
                connect(
                    KafkaProducer,
                    self._settings.servers,
                    self._client,
                    delivery_timeout_ms=15_000,
                    **patience,
                )
            ) as producer:
                # One key, hence one partition, so that a resolution is read after its firing.
                value = json.dumps(notification).encode()
                producer.send(self._settings.topic, value, b"oddframe").get()
        except (KafkaError, StreamError, ValueError) as error:
            raise DeliveryError(str(error)) from error


class Apprise:
    def __init__(self, settings: AppriseSettings) -> None:
        import apprise

        self._service = apprise.Apprise()
        if not self._service.add(settings.url.get_secret_value()):
            raise ConfigError(f"the url of the receiver {settings.name!r} is not one that Apprise knows")

    def send(self, notification: Notification) -> None:
        from apprise import NotifyFormat, NotifyType

        kind = {"firing": NotifyType.FAILURE, "resolved": NotifyType.SUCCESS}.get(
            notification["state"], NotifyType.INFO
        )
        text, title = (_inert(notification[part]) for part in ("text", "title"))
        # Declared as plain text, so that it is escaped for services that take HTML.
        if not self._service.notify(text, title, kind, NotifyFormat.TEXT):
            raise DeliveryError("the service did not accept the notification")


def build(settings: ReceiverSettings, kafka_client: Mapping[str, object]) -> Receiver:
    match settings:
        case WebhookSettings():
            return Webhook(settings)
        case AlertmanagerSettings():
            return Alertmanager(settings)
        case TopicSettings():
            return Topic(settings, kafka_client)
        case AppriseSettings():
            return Apprise(settings)
    return Log()


def _inert(text: str) -> str:
    return _CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _post(
    settings: WebhookSettings | AlertmanagerSettings, url: str, body: object, headers: dict[str, str]
) -> None:
    """Errors leave the URL out, and the answer's body is never read: it could be endless."""
    headers |= {name: value.get_secret_value() for name, value in settings.headers.items()}
    try:
        with httpx.stream("POST", url, json=body, headers=headers, timeout=settings.timeout) as response:
            if not response.is_success:
                raise DeliveryError(f"answered {response.status_code} {response.reason_phrase}")
    except (httpx.LocalProtocolError, UnicodeError):
        raise DeliveryError("one of its headers cannot be sent over HTTP") from None
    except httpx.InvalidURL:
        raise DeliveryError("its url cannot be sent over HTTP; look for a line break in it") from None
    except httpx.HTTPError as error:
        raise DeliveryError(f"{type(error).__name__}: {error}") from None
