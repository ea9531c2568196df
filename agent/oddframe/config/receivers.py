"""Where notifications go."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, TypeAdapter

from oddframe.config.base import Duration, Kinded, Section


def _http(url: SecretStr) -> SecretStr:
    try:
        TypeAdapter(HttpUrl).validate_python(url.get_secret_value())
    except ValueError:
        raise ValueError("must be an http:// or https:// URL") from None
    return url


class _Receiver(Kinded):
    name: str = Field(min_length=1)


class _HttpReceiver(_Receiver):
    # A webhook's URL is often its password.
    url: Annotated[SecretStr, AfterValidator(_http)]
    headers: dict[str, SecretStr] = {}
    timeout: Duration = Field(10.0, gt=0, le=30)


class LogSettings(_Receiver):
    kind: Literal["log"]


class WebhookSettings(_HttpReceiver):
    kind: Literal["webhook"]


class AlertmanagerSettings(_HttpReceiver):
    kind: Literal["alertmanager"]
    labels: dict[str, str] = {}


class TopicSettings(_Receiver):
    kind: Literal["kafka"]
    servers: str
    topic: str


class AppriseSettings(_Receiver):
    kind: Literal["apprise"]
    url: SecretStr
    pictures: bool = False
    """Attach the alert's frame beside a normal one, where the service takes attachments."""


ReceiverSettings = Annotated[
    LogSettings | WebhookSettings | AlertmanagerSettings | TopicSettings | AppriseSettings,
    Field(discriminator="kind"),
]


class NotifySettings(Section):
    group_wait: Duration = 5.0
    """How long a notification waits for other sources that changed at the same moment."""
    console_url: HttpUrl | None = None
    """Where people reach the console, for links."""
