"""Why a delivery failed, which decides what is done about it. A plain DeliveryError may pass by itself."""

import time
from email.utils import mktime_tz, parsedate_tz

from oddframe.errors import DeliveryError

_LONGEST_RETRY_AFTER = 3600.0


class BusyError(DeliveryError):
    """The receiver has asked to be left alone for a while."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = min(seconds, _LONGEST_RETRY_AFTER)


class LastingError(DeliveryError):
    """Someone has to mend the receiver, or its address or password."""


class RefusedError(LastingError):
    """The receiver will not take this notification, but may take the next."""


class TooLargeError(RefusedError):
    pass


class PartialError(DeliveryError):
    """Some of the receiver's targets have it. With `retry`, another attempt would go to the others alone."""

    def __init__(self, message: str, *, retry: bool) -> None:
        super().__init__(message)
        self.retry = retry


def http_time(header: str | None) -> float | None:
    return mktime_tz(parts) if (parts := parsedate_tz(header)) and parts[0] <= 9999 else None


def for_status(status: int, message: str, retry_after: str = "") -> DeliveryError:
    if status in (400, 413, 422):
        return TooLargeError(message) if status == 413 else RefusedError(message)
    if status < 500 and status not in (408, 425, 429):
        return LastingError(message)
    if retry_after.isdecimal():
        return BusyError(message, float(retry_after))
    until = http_time(retry_after)
    return BusyError(message, until - time.time()) if until else DeliveryError(message)
