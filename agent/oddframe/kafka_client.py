"""Makes kafka-python's clients from one table of settings."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError, UnknownTopicOrPartitionError, for_code
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import TypeAdapter

from oddframe.errors import ConfigError, StreamError
from oddframe.text import did_you_mean

_KNOWN: dict[str, Any] = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_DEFAULTS = {"client_id": "oddframe", "metrics_enabled": False, "reconnect_backoff_max_ms": 2000}
_OURS = {
    "bootstrap_servers": "use --kafka",
    "group_id": "use --group",
    "enable_auto_commit": "offsets are committed only once their rows are stored",
    "key_deserializer": "messages are read as bytes",
    "value_deserializer": "messages are read as bytes",
}


class Unreachable(StreamError):
    """Kafka does not answer, which waiting may mend."""


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asks the user's function at each sign-in."""

    def __init__(self, name: str) -> None:
        try:
            self._function = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(
                "kafka_client.sasl_oauth_token_provider must be a module:function on PYTHONPATH "
                f"that returns a token ({type(error).__name__})"
            ) from None

    def token(self) -> object:
        return self._function()


def connect(client: Any, servers: str, settings: Mapping[str, object], **defaults: object) -> Any:
    """A connected client of this class, with those of the user's settings that apply to it."""
    options = _DEFAULTS | defaults | {key: _typed(key, value) for key, value in settings.items()}
    try:
        return client(
            bootstrap_servers=[server.strip() for server in servers.split(",")],
            **{key: value for key, value in options.items() if key in client.DEFAULT_CONFIG},
        )
    except (KafkaError, OSError, ValueError) as error:
        raise (Unreachable if getattr(error, "retriable", False) else StreamError)(
            f"cannot connect to Kafka at {servers}: {error}. "
            "Check the address, and TLS and SASL under [kafka_client]."
        ) from error


def topic_ids(admin: Any, topics: Sequence[str]) -> dict[TopicPartition, str]:
    """Each partition, with its topic's id. Asking this way never creates a topic."""
    try:
        described = admin.describe_topics(list(topics))
        for topic in described:
            if topic["error_code"]:
                if (
                    cause := for_code(topic["error_code"])
                ).retriable and cause != UnknownTopicOrPartitionError:
                    raise cause(topic["name"])
                names = ", ".join(
                    sorted(name for name in admin.list_topics() if not name.startswith("__"))[:20]
                )
                raise StreamError(
                    f"cannot use the topic {topic['name']!r} ({cause.__name__}); "
                    f"the broker lists: {names or 'none'}"
                )
    except KafkaError as error:
        raise Unreachable(f"Kafka does not answer: {error}") from error
    return {
        TopicPartition(topic["name"], partition["partition_index"]): str(topic.get("topic_id"))
        for topic in described
        for partition in topic["partitions"]
    }


def _typed(key: str, value: object) -> object:
    if key in _OURS:
        raise ConfigError(f"kafka_client.{key} cannot be set: {_OURS[key]}")
    if key not in _KNOWN:
        raise ConfigError(f"kafka_client.{key} is not a setting of kafka-python{did_you_mean(key, _KNOWN)}")
    if key == "sasl_oauth_token_provider":
        return _Tokens(str(value))
    default = _KNOWN[key]
    if (
        isinstance(value, str | list | dict)
        and isinstance(default, int | float)
        and (key, value) != ("acks", "all")
    ):
        # An environment variable is always text, which is converted.
        try:
            return TypeAdapter(type(default)).validate_python(value)
        except ValueError:
            raise ConfigError(f"kafka_client.{key} must be like {default!r}, not {value!r}") from None
    return tuple(value) if key == "api_version" and isinstance(value, list) else value
