"""Chats, mail and pagers, through Apprise."""

import re
from functools import lru_cache
from typing import Any

import apprise
from apprise.attachment.memory import AttachMemory

from oddframe.config.receivers import AppriseSettings
from oddframe.errors import ConfigError, DeliveryError
from oddframe.notify.errors import PartialError, for_status
from oddframe.notify.notification import Notification, text
from oddframe.notify.receivers import Receiver
from oddframe.text import printable

_TYPES = {"firing": apprise.NotifyType.FAILURE, "resolved": apprise.NotifyType.SUCCESS}
# What the services that open and close incidents call an incident's key.
_INCIDENT_KEYS = ("dedup", "alias", "entity_id", "external_id", "thirdparty")
# Chats read mentions and links even in plain text, and a source's name comes from its messages.
_CHAT_MARKUP = re.compile(r"@|<(?=!|\w+:)|\](?=\()")
# Seconds. Less than the outbox's lease, or another replica would send it too.
_TIMEOUT = 45
# Characters left free for what Apprise puts between the title and the text.
_MARGIN = 16


def services(settings: AppriseSettings) -> list[Receiver]:
    """One for each URL in `url`."""
    found = apprise.Apprise()
    if not found.add(settings.url.get_secret_value()):
        raise ConfigError(f"the url of the receiver {settings.name!r} is not one that Apprise knows")
    return [Service(each, pictures=settings.pictures) for each in found.find()]


class Service(Receiver):
    def __init__(self, service: Any, *, pictures: bool) -> None:
        self._service = service
        self._reached = lru_cache(maxsize=256)(lambda _: set[str]())
        """By a notification's id, the targets that have it."""
        self.takes_pictures = pictures and service.attachment_support
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
        action = service.template_args.get("action", {})
        keys = _INCIDENT_KEYS if "map" in action.get("values", ()) else ()
        self._key = next((key for key in keys if hasattr(service, key)), None)
        if self._key:
            self.one_by_one, self.test_note = True, "The test incident stays open; resolve it there."
            if service.action == action["default"]:
                service.action = "map"

    def send(self, notification: Notification, picture: bytes | None = None) -> None:
        service, reached = self._service, self._reached(notification["id"])
        # Apprise asks these of each target, but itself remembers the answers only within one call.
        service.is_delivered = lambda key, **_: repr(key) in reached
        service.mark_delivered = lambda key, **_: reached.add(repr(key))
        if self._key:
            setattr(service, self._key, notification["alerts"][0]["id"])
        title = _inert(notification["title"])
        room = service.body_maxlen - len(title.encode()) - _MARGIN
        result = apprise.Apprise(service).notify(
            _inert(text(notification["alerts"], lambda body: len(_inert(body).encode()) <= room)),
            title,
            _TYPES.get(notification["state"], apprise.NotifyType.INFO),
            # Declared as plain text, so that it is escaped for services that take HTML.
            apprise.NotifyFormat.TEXT,
            attach=AttachMemory(picture, "frames.jpg", "image/jpeg") if picture else None,
            timeout=_TIMEOUT,
        )
        if not result:
            raise _failure([entry.message for entry in result.logs()], bool(reached))


def _failure(warnings: list[str], reached_some: bool) -> DeliveryError:
    """Apprise tells of a service's answer only in its warnings."""
    message = printable(" ".join(dict.fromkeys(warnings)))[:500] or "the service did not accept it"
    # One mail goes to a recipient and to all of its copies, so it cannot be sent again to some of them.
    copy_refused = "SMTP recipient" in message
    if reached_some or copy_refused:
        return PartialError(message, retry=not copy_refused)
    status = re.search(r"error=([345]\d\d)\b", message)
    return for_status(int(status[1]), message) if status else DeliveryError(message)


def _inert(text: str) -> str:
    return _CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
