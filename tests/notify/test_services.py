"""Apprise's services. Those with a fixed address are pointed at a mock on loopback, which has their limits."""

import email
import email.policy
import io

import pytest
from aiosmtpd.controller import Controller
from apprise import NotifyBase
from apprise.plugins import discord, pagerduty
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from oddframe.notify.notification import text
from oddframe.records import Entry, Picture, Suspect
from oddframe.store import pictures
from tests.notify.office import HOSTILE, Office, alert
from tests.support.agents import count
from tests.support.processes import free_port
from tests.support.rows import scored, source_ids, store
from tests.support.webhook import Webhook

SITE = [f"rotterdam-quay-{number:02}" for number in range(40)]


@pytest.fixture
def db_url(tmp_path):
    return f"sqlite:///{tmp_path}/oddframe.db"


@pytest.fixture(autouse=True)
def unthrottled(monkeypatch):
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)


class Mailbox(list):
    """An SMTP server's handler, which knows everyone but "gone"."""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mail():
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    server.start()
    box.url = f"mailto://127.0.0.1:{server.port}?from=oddframe@example.com&to=ops@example.com"
    yield box
    server.stop()


def sending_to(db, url, **keys):
    return Office(
        db,
        receivers=[{"kind": "apprise", "url": url, **keys}],
        notify={"console_url": "http://console.test/"},
    )


def test_apprise_gets_text_with_no_control_characters(db, webhook):
    office = Office(db, receivers=[{"kind": "apprise", "url": webhook.url.replace("http", "json")}])
    office.record(alert(HOSTILE))
    office.dispatcher.flush()
    (body,) = webhook.accepted
    assert body["type"] == "failure"
    assert body["message"] == r"<script>=cmd()'; --\x1b[2J: blurred. Less detail."


@pytest.mark.parametrize(
    "markup", ["@channel", "<!channel>", "<https://example.com|look>", "[look](https://example.com)"]
)
def test_a_name_cannot_become_a_mention_or_a_link_in_a_chat(db, webhook, markup):
    office = Office(db, receivers=[{"kind": "apprise", "url": webhook.url.replace("http", "mmost")}])
    office.record(alert(markup))
    office.dispatcher.flush()
    (body,) = webhook.accepted
    assert markup not in body["text"] and markup in body["text"].replace("\N{ZERO WIDTH SPACE}", "")


def test_pagerduty_opens_and_closes_an_incident_for_each_alert(db, webhook, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", webhook.url)
    webhook.refuses = lambda body: len(body.get("payload", {}).get("summary", "")) > 1024 and 400
    office = sending_to(db, "pagerduty://routing@key")
    office.tell(*(alert(name, evidence="Long. " * 200) for name in SITE[:20]))
    sending_to(db, "pagerduty://routing@key").tell(alert(SITE[3], resolved=True))
    events = [(body["event_action"], body["dedup_key"]) for body in webhook.accepted]
    assert sorted(events[:20]) == [("trigger", f"id-{name}") for name in SITE[:20]]
    assert events[20:] == [("resolve", f"id-{SITE[3]}")]


def test_a_site_wide_outage_fits_discord_and_names_every_camera(db, webhook, monkeypatch):
    monkeypatch.setattr(discord.NotifyDiscord, "notify_url", webhook.url)
    webhook.refuses = lambda body: len(body["content"]) > 2000 and 400
    sending_to(db, "discord://123/token").tell(*map(alert, SITE))
    (body,) = webhook.accepted
    assert all(name in body["content"] for name in SITE) and "Less detail." in body["content"]


@given(st.lists(st.text("ab-", min_size=1, max_size=30), min_size=2, max_size=60), st.integers(60, 3000))
def test_a_text_fits_and_counts_what_it_leaves_out(names, room):
    alerts = [{"source": f"<{name}", "reason": "dark", "evidence": "Very.", "url": None} for name in names]
    body = text(alerts, lambda body: len(body) <= room)
    left_out = int(body.split()[-2]) if body.endswith(" more") else 0
    assert len(body) <= room and body.count("<") + left_out == len(names)


def test_each_of_several_urls_has_a_queue_of_its_own(db, webhook):
    with Webhook() as down:
        down.status = 503
        office = sending_to(db, f"{down.url}, {webhook.url}".replace("http", "json"))
        office.tell(alert())
        office.tell(alert(resolved=True))
        assert [body["type"] for body in webhook.accepted] == ["failure", "success"]
        assert "503" in office.failing()["apprise #1"].error and len(office.failing()) == 1
        down.status = 200
        office.tell()
    assert down.accepted == webhook.accepted and not office.failing()


def test_a_lasting_refusal_through_apprise_is_given_up(db, webhook):
    webhook.status = 400
    office = sending_to(db, webhook.url.replace("http", "json"))
    office.tell(alert(), alert(resolved=True))
    assert (len(webhook.attempts), office.failing()["apprise"].waiting) == (1, 0)


@pytest.mark.parametrize("bad", [",gone@example.com", "&cc=gone@example.com"])
def test_one_bad_address_does_not_make_the_good_one_get_every_retry(db, mail, bad):
    office = sending_to(db, mail.url + bad)
    office.record(alert(), alert(resolved=True))
    for _ in range(10):
        office.tell()
    assert [each["Subject"] for each in mail] == ["[firing] cam: blurred", "[resolved] cam: blurred"]
    assert "gone@example.com" in office.failing()["apprise"].error and count(db, "outbox") == 0


def test_mail_keeps_a_name_as_text(db, mail):
    sending_to(db, mail.url).tell(alert("Café <b>\r\nBcc: x"))
    (message,) = mail
    assert (message["Subject"], message["Bcc"]) == (r"[firing] Café <b>\r\nBcc: x: blurred", None)
    assert message.get_content_type() == "text/plain" and "Café <b>" in message.get_content()


@pytest.mark.parametrize("wanted", [False, True])
def test_mail_carries_the_frame_beside_a_normal_one_if_asked(db, mail, wanted):
    (source,) = source_ids(db, "cam")
    normal, odd = store(db, [scored(source, 0.5, 0.1), scored(source, 1.0, 9.0)])
    with db.write() as connection:
        for frame, time, colour in ((normal, 0.5, "lime"), (odd, 1.0, "black")):
            Image.new("RGB", (320, 240), colour).save(image := io.BytesIO(), "JPEG")
            pictures.add(
                connection, [Picture(frame, source, time, 0, image.getvalue(), b"", frame == normal)], 0
            )
    office = sending_to(db, mail.url, **({"pictures": True} if wanted else {}))
    for resolved in (False, True):
        office.tell(alert(resolved=resolved, frames=[Suspect(odd, "cam", 1.0, 9.0, 1.0)]))
    office.tell(alert("without-frames"))
    attached = [[part for part in each.walk() if part.get_content_type() == "image/jpeg"] for each in mail]
    assert list(map(len, attached)) == [wanted, 0, 0]
    for part in attached[0]:
        sheet = Image.open(io.BytesIO(part.get_content()))
        assert sheet.getpixel((160, 140)) + sheet.getpixel((480, 140)) == pytest.approx(
            (0, 0, 0, 0, 255, 0), abs=8
        )


def test_each_digest_is_a_mail_with_its_own_pictures(db, mail):
    digests = []
    for name, source in zip("ab", source_ids(db, "a", "b"), strict=True):
        (frame,) = store(db, [scored(source, 1.0, 9.0)])
        Image.new("RGB", (320, 240)).save(image := io.BytesIO(), "JPEG")
        with db.write() as connection:
            pictures.add(connection, [Picture(frame, source, 1.0, 0, image.getvalue(), b"", False)], 0)
        entry = Entry(frame, name, 1.0, 9.0, 1.0, reason="flat", message_id="m", meta={"note": "x\r\n@all"})
        digests.append(alert(name, resolved=True, kind="top_k", frames=[entry]))
    sending_to(db, mail.url, pictures=True).tell(*digests)
    assert len(mail) == 2
    for message in mail:
        (body,), sheets = (
            [part.get_content() for part in message.walk() if part.get_content_type() == kind]
            for kind in ("text/plain", "image/jpeg")
        )
        assert "1. flat, surprise 9.0, id m, note = x\\r\\n@\N{ZERO WIDTH SPACE}all" in body
        assert len(sheets) == 1
