"""Follows pointers to files, HTTP and S3, several at a time, within limits of size and time."""

import math
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from typing import Any

import httpx

from oddframe.config.envelope import PointerSettings
from oddframe.errors import ConfigError, ImageError
from oddframe.inputs.envelope.pointers import Allowed, Pointer, bucket_and_key, local_path

CONCURRENCY = 16
_REDIRECTS = 5
_BLOCK = 2**16
_PAUSES = (0.1, 0.5)


class _Transient(ImageError):
    """A failure that another try may not meet."""


class Fetcher:
    def __init__(self, settings: PointerSettings) -> None:
        self._settings = settings
        self._allowed = Allowed(settings.allow)
        self._threads = ThreadPoolExecutor(CONCURRENCY, "oddframe-fetch")
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        # A compressed body could grow past the limit in one step.
        self._http = httpx.Client(headers={"Accept-Encoding": "identity"} | headers)
        uses_s3 = any(Pointer(prefix).scheme == "s3" for prefix in settings.allow)
        self._s3: Any = _s3_client(settings) if uses_s3 else None

    def fetch(self, wanted: Sequence[tuple[Pointer, int]]) -> list[bytes | ImageError]:
        """For each pointer and the most bytes that it may give."""
        futures = [self._threads.submit(self._fetch, *each) for each in wanted]
        # Each fetch has its own deadline; this is for a read that never returns, as on a dead mount.
        done, late = wait(futures, self._settings.timeout * math.ceil(len(futures) / CONCURRENCY) + 1)
        for future in late:
            future.cancel()
        return [future.result() if future in done else self._too_slow() for future in futures]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._http.close()
        if self._s3:
            self._s3.close()

    def _fetch(self, pointer: Pointer, limit: int) -> bytes | ImageError:
        deadline = time.monotonic() + self._settings.timeout
        read = {"file": self._file, "s3": self._object}.get(pointer.scheme, self._url)
        pauses = iter(_PAUSES)
        while True:
            try:
                self._allowed.check(pointer)
                return read(pointer, limit, deadline)
            except _Transient as error:
                pause = next(pauses, math.inf)
                if time.monotonic() + pause >= deadline:
                    return error
                time.sleep(pause)
            except ImageError as error:
                return error

    def _file(self, pointer: Pointer, limit: int, deadline: float) -> bytes:
        path = local_path(pointer)
        try:
            if path.exists() and not path.is_file():
                raise ImageError("it is not a regular file")
            with path.open("rb") as file:
                blocks = iter(partial(file.read, _BLOCK), b"")
                return self._collect(blocks, path.stat().st_size, limit, deadline)
        except OSError as error:
            raise ImageError(f"cannot read it: {error.strerror}") from None

    def _url(self, pointer: Pointer, limit: int, deadline: float) -> bytes:
        try:
            for _ in range(_REDIRECTS + 1):
                with self._http.stream("GET", pointer.uri, timeout=self._left(deadline)) as response:
                    if response.next_request is None:
                        if response.status_code != 200:
                            raise _refusal(response.status_code, response.reason_phrase)
                        size = int(response.headers.get("Content-Length", 0))
                        return self._collect(response.iter_raw(), size, limit, deadline)
                    pointer = Pointer(str(response.next_request.url))
                try:
                    self._allowed.check(pointer)
                except ImageError as error:
                    raise ImageError(f"it redirects to {pointer}, and {error}") from None
        except httpx.TimeoutException:
            raise self._too_slow() from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
            raise ImageError("it is not a usable address, or redirects to one that is not") from None
        except httpx.HTTPError as error:
            raise _Transient(f"cannot fetch it: {error}") from None
        raise ImageError(f"it redirects more than {_REDIRECTS} times")

    def _object(self, pointer: Pointer, limit: int, deadline: float) -> bytes:
        from botocore.exceptions import BotoCoreError, ClientError

        bucket, key = bucket_and_key(pointer.uri)
        try:
            answer = self._s3.get_object(Bucket=bucket, Key=key)
            with closing(answer["Body"]) as body:
                return self._collect(body.iter_chunks(_BLOCK), answer["ContentLength"], limit, deadline)
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise _refusal(status, error.response["Error"].get("Code", "")) from None
        except BotoCoreError as error:
            raise _Transient(f"cannot fetch it: {error}") from None

    def _collect(self, blocks: Iterable[bytes], declared: int, limit: int, deadline: float) -> bytes:
        too_large = ImageError(f"it is larger than {limit:,} bytes (envelope.pointers.max_bytes)")
        if declared > limit:
            raise too_large
        data = bytearray()
        for block in blocks:
            data += block
            if len(data) > limit:
                raise too_large
            self._left(deadline)
        return bytes(data)

    def _left(self, deadline: float) -> float:
        if (left := deadline - time.monotonic()) <= 0:
            raise self._too_slow()
        return left

    def _too_slow(self) -> ImageError:
        return ImageError(f"it took more than {self._settings.timeout:g} s (envelope.pointers.timeout)")


def _refusal(status: int, phrase: str) -> ImageError:
    kind = _Transient if status >= 500 or status == 429 else ImageError
    return kind(f"the server answered {status} {phrase}")


def _s3_client(settings: PointerSettings) -> Any:
    try:
        import boto3
        from botocore.config import Config
    except ImportError as error:
        raise ConfigError("envelope.pointers.allow has an s3:// prefix: install oddframe[s3]") from error
    config = Config(
        connect_timeout=settings.timeout,
        read_timeout=settings.timeout,
        retries={"total_max_attempts": 1},
        max_pool_connections=CONCURRENCY,
    )
    endpoint = str(settings.s3_endpoint) if settings.s3_endpoint else None
    return boto3.Session().client("s3", endpoint_url=endpoint, config=config)
