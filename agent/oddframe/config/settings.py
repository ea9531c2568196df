"""All of the settings' tables, from the TOML file and ODDFRAME_TABLE__KEY variables."""

import difflib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from oddframe.config.base import Section
from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.images import ImageSettings, VideoSettings
from oddframe.config.receivers import LogSettings, NotifySettings, ReceiverSettings
from oddframe.config.rules import Rule, with_defaults
from oddframe.config.service import (
    BatchSettings,
    CameraSettings,
    IntakeSettings,
    LearnSettings,
    PictureSettings,
    RetentionSettings,
)
from oddframe.errors import ConfigError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

# Any other value would silently mean the first: no TLS, or the whole topic from its start.
_KAFKA_CHOICES = {
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "auto_offset_reset": ("earliest", "latest"),
}
# By pydantic's type of error, where its own message speaks of Python rather than TOML.
_IN_TOML_WORDS = {
    "extra_forbidden": "unknown key",
    "missing": "must be given",
    "tuple_type": "must be a list: [a, b] for values, or [[double brackets]] above each table",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "model_attributes_type": "must be a table",
    "union_tag_not_found": "needs a `kind`",
    "union_tag_invalid": "unknown kind {tag!r}; there are: {expected_tags}",
    "value_error": "{error}",
}


class Settings(Section):
    model_config = ConfigDict(validate_default=True)

    kafka_client: dict[str, Any] = Field({}, repr=False)
    envelope: EnvelopeSettings = EnvelopeSettings()
    images: ImageSettings = ImageSettings()
    video: VideoSettings = VideoSettings()
    intake: IntakeSettings = IntakeSettings()
    batch: BatchSettings = BatchSettings()
    learn: LearnSettings = LearnSettings()
    cameras: CameraSettings = CameraSettings()
    rules: Annotated[tuple[Rule, ...], AfterValidator(with_defaults)] = ()
    receivers: tuple[ReceiverSettings, ...] = ()
    notify: NotifySettings = NotifySettings()
    retention: RetentionSettings = RetentionSettings()
    pictures: PictureSettings = PictureSettings()

    @field_validator("kafka_client")
    @classmethod
    def _known_choices(cls, client: dict[str, Any]) -> dict[str, Any]:
        for key, choices in _KAFKA_CHOICES.items():
            if key in client and client[key] not in choices:
                raise ValueError(f"{key} must be exactly one of {', '.join(choices)}")
        return client

    @field_validator("receivers")
    @classmethod
    def _with_the_log(cls, receivers: tuple[ReceiverSettings, ...]) -> tuple[ReceiverSettings, ...]:
        if all(receiver.kind != "log" for receiver in receivers):
            receivers = (LogSettings(name="log", kind="log"), *receivers)
        names = [receiver.name for receiver in receivers]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two receivers are called {twice.pop()!r}; give each a `name` of its own")
        return receivers

    @model_validator(mode="after")
    def _rules_name_receivers_that_exist(self) -> Self:
        names = [receiver.name for receiver in self.receivers]
        for rule in self.rules:
            if unknown := set(rule.receivers or ()) - set(names):
                raise ValueError(
                    f"rule {rule.name!r} names the receiver {unknown.pop()!r}; there are: {', '.join(names)}"
                )
        return self


class _WithEnvironment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix="ODDFRAME_", env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def validate(tables: Mapping[str, Any], origin: str) -> Settings:
    """Raises ConfigError with a line for each mistake, and never repeats a value, which may be a secret."""
    _refuse_misspelt_variables()
    try:
        return _WithEnvironment(**tables)
    except SettingsError as error:
        raise ConfigError(f"an ODDFRAME_* variable that sets a whole table must hold JSON: {error}") from None
    except ValidationError as error:
        raise ConfigError("\n  ".join([f"{origin}:", *map(_described, error.errors())])) from None


def _refuse_misspelt_variables() -> None:
    """Only near misses: Kubernetes and the file's ${NAME} have ODDFRAME_* variables of their own."""
    tables = Settings.model_fields
    keys = [
        f"{table}__{key}".upper()
        for table, field in tables.items()
        for key in getattr(field.annotation, "model_fields", ())
    ]
    for variable in os.environ:
        prefix, _, name = variable.upper().partition("_")
        if prefix != "ODDFRAME" or name.partition("__")[0].lower() in tables:
            continue
        for near in difflib.get_close_matches(name, keys, 1, cutoff=0.9):
            raise ConfigError(f"{variable} is not a setting; did you mean ODDFRAME_{near}?")


def _described(problem: "ErrorDetails") -> str:
    words = _IN_TOML_WORDS.get(problem["type"])
    message = words.format(**problem.get("ctx", {})) if words else problem["msg"]
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if (variable := f"ODDFRAME_{place.replace('.', '__').upper()}") in os.environ:
        place += f", set by {variable}"
    return f"{place}: {message}" if place else message
