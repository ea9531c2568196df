import json
import os
import threading
import time

import pytest
from pydantic import ValidationError

from oddframe.config.envelope import PointerSettings
from tests.support.messages import NOW, OTHER_PNG, PNG, only, opened, serving
from tests.support.processes import free_port


def follow(value, *allow, **limits):
    return only(
        {"image_url": value} if isinstance(value, str) else value, pointers={"allow": allow, **limits}
    )


def s3_event(key, name="s3:ObjectCreated:Put"):
    s3 = {"bucket": {"name": "site"}, "object": {"key": key}}
    record = {"eventName": name, "eventTime": "2027-01-15T07:59:00.000Z", "s3": s3, "source": {"name": "mc"}}
    return {"EventName": name, "Key": f"site/{key}", "Records": [record]}


@pytest.fixture
def site():
    with serving() as server:
        for path in "/frames/a.png", "/private/a.png", "/frames2/a.png":
            server.pages[path] = lambda request: request.answer(PNG)
        server.allowed = f"{server.url}/frames"
        yield server


@pytest.fixture
def folder(tmp_path):
    for name in "frames", "frames2", "private":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a b.png").write_bytes(PNG)
    return tmp_path / "frames"


@pytest.fixture
def s3(monkeypatch):
    moto, boto3 = pytest.importorskip("moto.server"), pytest.importorskip("boto3")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    yield boto3.Session().client("s3", endpoint_url=endpoint, region_name="us-east-1")
    server.stop()


def test_no_pointer_is_followed_by_default(site, folder):
    frames = opened({"url": f"{site.allowed}/a.png"}, {"path": f"{folder}/a b.png"}, s3_event("a.png"))
    assert all("envelope.pointers.allow" in frame.error for frame in frames)
    assert site.asked == []


def test_a_file_is_read_by_path_or_uri(folder):
    for value in f"{folder}/a b.png", (folder / "a b.png").as_uri(), f"{folder}/../frames/a b.png":
        assert follow(value, str(folder)).image == PNG
    assert only(f"{folder}/a b.png", pointers={"allow": [folder.as_uri()]}).image == PNG


def test_a_file_outside_the_folder_is_not_read(folder):
    (folder / "link.png").symlink_to(folder.parent / "private/a b.png")
    for value in "/../private/a b.png", "2/a b.png", "/link.png":
        assert "not under any prefix" in follow(f"{folder}{value}", str(folder)).error
    assert "not under any prefix" in follow(f"{folder.as_uri()}/%2e%2e/private/a%20b.png", str(folder)).error


def test_a_file_that_cannot_be_used_says_why(folder):
    os.mkfifo(folder / "pipe.png")
    assert "not a regular file" in follow(f"{folder}/pipe.png", str(folder)).error
    assert "No such file" in follow(f"{folder}/gone.png", str(folder)).error
    assert "relative" in follow("frames/a b.png", str(folder)).error
    assert "max_bytes" in follow(f"{folder}/a b.png", str(folder), max_bytes=100).error


def test_a_url_is_fetched_with_the_headers_and_stored_without_its_signature(site):
    site.pages["/frames/b?sig=secret"] = lambda r: r.answer(PNG if r.headers["X-Token"] == "t" else b"")
    frame = follow(f"{site.allowed}/b?sig=secret", site.allowed, headers={"X-Token": "t"})
    assert (frame.image, frame.message_id) == (PNG, f"{site.allowed}/b")
    error = follow(f"{site.allowed}/gone?sig=secret", site.allowed).error
    assert "404" in error
    assert "secret" not in error


@pytest.mark.parametrize(
    "path",
    [
        "/private/a.png",
        "/frames2/a.png",
        "/frames/../private/a.png",
        "/frames/%2e%2e/private/a.png",
        "/frames/..%2Fprivate/a.png",
        "/frames/%252e%252e/private/a.png",
        "/frames/..\\private/a.png",
        "/frames/..;/private/a.png",
        "/frames/.\t./private/a.png",
    ],
)
def test_a_url_outside_the_prefix_is_never_requested(site, path):
    assert follow(site.url + path, site.allowed).error
    assert site.asked == []


def test_another_server_is_never_asked(site):
    with serving() as other:
        site.pages["/frames/away"] = lambda r: r.answer(b"", 302, Location=f"{other.url}/frames/a.png")
        disguised = f"{site.url}@{other.url.removeprefix('http://')}/frames/a.png"
        for value in f"{other.url}/frames/a.png", disguised, f"{site.allowed}/away":
            assert follow(value, site.allowed).error
        assert other.asked == []


def test_a_redirect_is_followed_only_within_the_prefix(site, folder):
    targets = {
        "in": "a.png",
        "out": "../private/a.png",
        "loop": "loop",
        "file": (folder / "a b.png").as_uri(),
    }
    for name, target in targets.items():
        site.pages[f"/frames/{name}"] = lambda r, target=target: r.answer(b"", 302, Location=target)
    frames = {name: follow(f"{site.allowed}/{name}", site.allowed, str(folder)) for name in targets}
    assert frames["in"].image == PNG
    assert "redirects to" in frames["out"].error
    assert "more than 5 times" in frames["loop"].error
    assert frames["file"].error
    assert "/private/a.png" not in site.asked


@pytest.mark.parametrize(("pause", "limit"), [(0, "max_bytes"), (0.05, "timeout")])
def test_an_endless_answer_is_cut_off(site, pause, limit):
    def endless(request):
        request.send_response(200)
        request.end_headers()
        while request.wfile.write(bytes(1000)):
            time.sleep(pause)

    site.pages["/frames/live"] = endless
    frame = follow(f"{site.allowed}/live", site.allowed, max_bytes=100_000, timeout=0.3 if pause else 60)
    assert f"envelope.pointers.{limit}" in frame.error


def test_a_passing_failure_is_tried_again(site):
    site.pages["/frames/busy"] = lambda r: r.answer(PNG, 200 if len(site.asked) > 1 else 503)
    assert follow(f"{site.allowed}/busy", site.allowed).image == PNG
    closed = f"http://127.0.0.1:{free_port()}"
    assert "cannot fetch" in follow(f"{closed}/a.png", closed).error


def test_a_batch_is_fetched_at_once_and_keeps_its_order(site):
    together = threading.Barrier(8, timeout=30)
    for n in range(8):
        site.pages[f"/frames/{n}"] = lambda r, n=n: (together.wait(), r.answer(b"%d" % n))
    values = [value for n in range(8) for value in ({"uri": f"{site.allowed}/{n}"}, PNG)]
    frames = opened(*values, pointers={"allow": [site.allowed], "timeout": 60})
    assert [frame.image for frame in frames] == [image for n in range(8) for image in (b"%d" % n, PNG)]


def test_s3_objects_are_fetched_from_uris_and_events(s3):
    s3.create_bucket(Bucket="site")
    for key, body in (
        ("frames/dock/a b+1.png", PNG),
        ("private/a.png", OTHER_PNG),
        ("frames/big", bytes(9000)),
    ):
        s3.put_object(Bucket="site", Key=key, Body=body)
    event = s3_event("frames%2Fdock%2Fa+b%2B1.png")
    pointers = {"allow": ["s3://site/frames/"], "s3_endpoint": s3.meta.endpoint_url, "max_bytes": 5000}
    uris = [
        "frames/dock/a b+1.png",
        "private/a.png",
        "frames/../private/a.png",
        "frames/gone.png",
        "frames/big",
    ]
    deleted = s3_event("frames/a.png", "s3:ObjectRemoved:Delete")
    announced, named, *refused = opened(
        event, *(f"s3://site/{uri}" for uri in uris), deleted, pointers=pointers
    )
    assert announced.image == named.image == PNG
    assert (announced.source, announced.event_time) == ("site", NOW - 60)
    assert announced.message_id == "s3://site/frames/dock/a b+1.png"
    for frame, cause in zip(refused, ["prefix", '".."', "404", "max_bytes", "ObjectRemoved"], strict=True):
        assert cause in frame.error
    assert only(event, source="$pointer", source_pattern="frames/([^/]+)/").source == "dock"


@pytest.mark.parametrize(
    "prefix", ["", "frames/", "https://", "s3://", "https://u:p@host/", "https://*.a.com/"]
)
def test_a_prefix_that_names_no_one_place_is_refused(prefix):
    with pytest.raises(ValidationError, match="a prefix is"):
        PointerSettings(allow=[prefix])


def test_an_s3_event_is_found_inside_sns_and_eventbridge():
    sns = {
        "Type": "Notification",
        "Message": json.dumps(s3_event("a.png")),
        "UnsubscribeURL": "https://sns/x",
    }
    detail = {"bucket": {"name": "site"}, "object": {"key": "a.png"}}
    bridge = {"source": "aws.s3", "detail-type": "Object Created", "time": NOW - 60, "detail": detail}
    for frame in opened(sns, bridge):
        assert (frame.source, frame.event_time) == ("site", NOW - 60)
        assert frame.error.startswith("s3://site/a.png: pointers are not followed")
    assert "ObjectDeleted" in only(bridge | {"detail-type": "Object Deleted"}).error
