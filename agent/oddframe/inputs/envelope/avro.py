"""Records behind a schema registry's framing: a zero byte, the schema's id in four, then the record.

Or the id is in a Kafka header, in that form or as a byte 1 and a GUID, and the record stands alone.
"""

import io
import json
import time
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote
from uuid import UUID

import fastavro
import httpx
from fastavro.schema import SchemaParseException, UnknownType

from oddframe.errors import ImageError, StreamError
from oddframe.inputs.envelope.documents import parse_json
from oddframe.inputs.envelope.storable import without_password

_TIMEOUT = 10
_CACHE_SECONDS = 60


class Registry:
    def __init__(self, url: str) -> None:
        self._http = httpx.Client(base_url=url, timeout=_TIMEOUT)
        self._name = without_password(url)
        self._schemas: dict[str, Any] = {}
        self._entry = lru_cache(1024)(self._ask)

    def read(self, data: bytes, header: bytes | None = None) -> Any:
        """Raises StreamError while the registry is out of reach, since that is no fault of the message."""
        if header and len(header) >= 17 and header[0] == 1:
            name, path = (guid := str(UUID(bytes=header[1:17]))), f"schemas/guids/{guid}"
        else:
            number, data = int.from_bytes((header or data)[1:5]), data if header else data[5:]
            name, path = str(number), f"schemas/ids/{number}"
            # Ids start at 1. A small Java Long begins with five zeros.
            if not number:
                raise ImageError("it begins like a schema registry's framing, but no schema has the id 0")
        if path not in self._schemas:
            self._schemas[path] = self._schema(name, self._get(path))
        if (schema := self._schemas[path]) is None:
            return parse_json(data)
        try:
            return _record(data, schema, name)
        except ImageError:
            # Java's serialiser writes plain bytes without their length, and Python's with it.
            if schema in ("bytes", {"type": "bytes"}):
                return data
            raise

    def close(self) -> None:
        self._http.close()

    def _schema(self, name: str, entry: dict[str, Any]) -> Any:
        """None for a JSON schema, which is not needed to read a record."""
        kind = entry.get("schemaType") or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise ImageError(f"schema {name} is {kind}, which needs an envelope.plugin")
        try:
            return self._parse(entry, {}, set()) if kind == "AVRO" else None
        except (SchemaParseException, UnknownType, KeyError, ValueError) as error:
            raise ImageError(f"schema {name} is not valid Avro: {error}") from None

    def _parse(self, entry: dict[str, Any], named: dict[str, Any], seen: set[str]) -> Any:
        for reference in entry.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{reference['version']}"
            if path not in seen:
                seen.add(path)
                self._parse(self._get(path), named, seen)
        return fastavro.parse_schema(json.loads(entry["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        # Keyed by the minute, so that a run of garbage asks once, and a new schema is soon seen.
        if (entry := self._entry(path, time.monotonic() // _CACHE_SECONDS)) is None:
            raise ImageError(f"the schema registry has no {path}, or does not let it be read")
        return entry

    def _ask(self, path: str, _minute: float) -> dict[str, Any] | None:
        try:
            response = self._http.get(path)
            # An id too large for the registry's integers gives 400. A 404 from anything else has no code.
            if response.status_code in (400, 404) and "error_code" in response.json():
                return None
            # Redpanda forbids an id that it does not know. A wrong password would be forbidden everything.
            if response.status_code == 403 and self._lets_us_in():
                return None
            if response.is_success and "schema" in response.json():
                return dict(response.json())
            cause = f"it answered {response.status_code} {response.reason_phrase}, and no schema"
        except httpx.HTTPError as error:
            cause = str(error)
        except ValueError:
            cause = "its answer is not JSON"
        raise StreamError(f"cannot use the schema registry at {self._name}: {cause}")

    def _lets_us_in(self) -> bool:
        return any(self._http.get(path).is_success for path in ("schemas/types", *islice(self._schemas, 1)))


def _record(data: bytes, schema: Any, name: str) -> Any:
    stream = io.BytesIO(data)
    try:
        record = fastavro.schemaless_reader(stream, schema, None)
    except Exception as error:  # fastavro lets through whatever the bad bytes happen to cause.
        raise ImageError(f"the record does not fit Avro schema {name}: {error!r}") from None
    if stream.read(1):
        raise ImageError(f"the record does not fit Avro schema {name}: bytes are left over")
    return record
