"""The places that a notification can go. `send` returns once it is accepted, or raises DeliveryError."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import httpx
import structlog

from oddframe.config.receivers import (
    AlertmanagerSettings,
    AppriseSettings,
    ReceiverSettings,
    TopicSettings,
    WebhookSettings,
)
from oddframe.errors import DeliveryError, StreamError
from oddframe.notify.errors import LastingError, TooLargeError, for_status, http_time
from oddframe.notify.notification import Notification, explanation
from oddframe.text import iso, printable

log = structlog.get_logger()

REMIND_EVERY = 60.0
# Alertmanager takes an alert for resolved once this passes, so it has to outlast a restart of the agent.
_VALID_FOR = 15 * REMIND_EVERY
# Seconds, in case the `Date` of its answers comes from a proxy with a clock of its own.
_CLOCK_MARGIN = 5.0


class Receiver(ABC):
    one_by_one = False
    """It keeps an incident for each alert, so a notification may hold only one."""
    takes_pictures = False
    test_note: str | None = None
    """Set where a test alert that resolved at once would reach nobody. It says what becomes of one that stays open."""

    @abstractmethod
    def send(self, notification: Notification, picture: bytes | None = None) -> None: ...


class Log(Receiver):
    def send(self, notification: Notification, picture: bytes | None = None) -> None:
        write = log.warning if notification["state"] == "firing" else log.info
        for alert in notification["alerts"]:
            metadata = {key: alert[key] for key in ("source", "rule", "kind", "reason", "evidence", "id")}
            if ending := alert.get("ending"):
                metadata["ending"] = ending
            write(
                f"alert {notification['state']}",
                **metadata,
                frames=[frame["frame_id"] for frame in alert["frames"]],
            )


class Webhook(Receiver):
    def __init__(self, settings: WebhookSettings) -> None:
        self._settings = settings

    def send(self, notification: Notification, picture: bytes | None = None) -> None:
        url = self._settings.url.get_secret_value()
        _post(self._settings, url, notification, {"Idempotency-Key": notification["id"]})


class Alertmanager(Receiver):
    test_note = "Alertmanager passes it on after its group_wait, and ends it in 15 minutes."

    def __init__(self, settings: AlertmanagerSettings) -> None:
        self._settings = settings

    def send(self, notification: Notification, picture: bytes | None = None) -> None:
        base = self._settings.url.get_secret_value().rstrip("/").removesuffix("/api/v2/alerts")
        url = f"{base}/api/v2/alerts"
        # It ignores an end that lies in its future, so times follow its clock, which an empty post reveals.
        now = (http_time(_post(self._settings, url, [], {}).get("Date")) or time.time()) - _CLOCK_MARGIN
        alerts = [self._posted(alert, notification["state"], now) for alert in notification["alerts"]]
        _post(self._settings, url, alerts, {})

    def _posted(self, alert: Mapping[str, Any], state: str, now: float) -> dict[str, Any]:
        # Labels are the alert's identity there, so all that may change is an annotation.
        labels = {"alertname": alert["first_rule"], "source": alert["source"], "oddframe_alert": alert["id"]}
        annotations = {"summary": alert["reason"], "description": explanation(alert), "kind": alert["kind"]}
        return {
            "labels": self._settings.labels | {name: value for name, value in labels.items() if value},
            "annotations": annotations,
            "startsAt": min(alert["started_at"], iso(now - 1)),
            "endsAt": iso(now if state == "resolved" else now + _VALID_FOR),
            **({"generatorURL": alert["url"]} if alert["url"] else {}),
        }


class Topic(Receiver):
    def __init__(self, settings: TopicSettings, client: Mapping[str, object]) -> None:
        self._settings, self._client = settings, client

    def send(self, notification: Notification, picture: bytes | None = None) -> None:
        from kafka import KafkaProducer
        from kafka.errors import KafkaError, MessageSizeTooLargeError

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
        except MessageSizeTooLargeError as error:
            raise TooLargeError(str(error)) from error
        except (KafkaError, StreamError, ValueError) as error:
            raise DeliveryError(str(error)) from error


def build(settings: ReceiverSettings, kafka_client: Mapping[str, object]) -> dict[str, Receiver]:
    """By name. Settings that list several of Apprise's URLs make a receiver of each: "chat #1", "chat #2"."""
    match settings:
        case WebhookSettings():
            return {settings.name: Webhook(settings)}
        case AlertmanagerSettings():
            return {settings.name: Alertmanager(settings)}
        case TopicSettings():
            return {settings.name: Topic(settings, kafka_client)}
        case AppriseSettings():
            from oddframe.notify.services import services

            if len(found := services(settings)) == 1:
                return {settings.name: found[0]}
            return {f"{settings.name} #{number}": each for number, each in enumerate(found, 1)}
    return {settings.name: Log()}


def _post(
    settings: WebhookSettings | AlertmanagerSettings, url: str, body: object, headers: dict[str, str]
) -> httpx.Headers:
    """The answer's headers. Its body is never read, since it could be endless, and errors leave the URL out."""
    headers |= {name: value.get_secret_value() for name, value in settings.headers.items()}
    try:
        with httpx.stream("POST", url, json=body, headers=headers, timeout=settings.timeout) as response:
            if response.is_success:
                return response.headers
            answer = printable(f"answered {response.status_code} {response.reason_phrase}")
            raise for_status(response.status_code, answer, response.headers.get("Retry-After", ""))
    except (httpx.LocalProtocolError, UnicodeError):
        raise LastingError("one of its headers cannot be sent over HTTP") from None
    except httpx.InvalidURL:
        raise LastingError("its url cannot be sent over HTTP; look for a line break in it") from None
    except httpx.HTTPError as error:
        raise DeliveryError(f"{type(error).__name__}: {error}") from None
