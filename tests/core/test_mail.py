"""mbox and .eml uploads."""

import email.generator
import io
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import StoredUpload, seeded
from tests.support.upload_files import make_zip
from topicd.core.ingest.readers import mail
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError

MAX_LENGTH = Settings.model_fields["max_document_characters"].default
MBOX = """From ann at example.test  Tue Mar  4 09:00:00 2025
From: Ann <ann@example.test>
To: team@example.test
Subject: =?iso-8859-1?q?Caf=E9?= is
 closed
Date: Tue, 4 Mar 2025 09:00:00 -0800 (PST)
Message-ID: <a@example.test>

No crème today.

From 9:00 to 10:00 it is open.
Room: 4
>From then on it is not.

From - Wed Mar 05 10:00:00 2025
From: bo@example.test
Date: 5 Mar 2025 9:30 PM
Message-ID: <b@example.test>
Content-Type: text/html; charset=koi8-r
Content-Transfer-Encoding: quoted-printable

<style>p {}</style><p>=DE=C1=CA &amp; cake</p>
"""
TEXTS = {
    "a@example.test": "Café is closed\n\nNo crème today.\n\nFrom 9:00 to 10:00 it is open.\nRoom: 4\n"
    "From then on it is not.",
    "b@example.test": "чай & cake",
}


def make_message(subject, body, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.test", subject
    message.set_content(body, **options)
    return message


@pytest.mark.parametrize(
    ("declared_format", "line_ending", "encoding"),
    [("mbox", "\n", "utf-8"), (None, "\r\n", "utf-16"), ("text", "\r", "cp1252"), ("text", "\r\n", "utf-8-sig")],
)
def test_mbox_is_detected_and_yields_messages(declared_format, line_ending, encoding):
    content = MBOX.replace("\n", line_ending).encode(encoding)
    stored = StoredUpload(content, declared_format, encoding=encoding.removesuffix("-sig"))
    assert (stored.format, stored.texts, stored.warnings) == ("mbox", TEXTS, [])
    assert stored.read_column("sender") == ["Ann <ann@example.test>", "bo@example.test"]
    assert stored.read_column("date") == ["2025-03-04T09:00:00-08:00", "5 Mar 2025 9:30 PM"]
    assert stored.schema.kinds["date"].kind == "date"


def test_body_has_one_alternative_and_no_attachment(monkeypatch):
    monkeypatch.setattr(mail, "MAX_ATTACHMENT_BYTES", 0)
    message = make_message("Invoice", "Plain words")
    message.add_alternative("<p>Marked words</p>", subtype="html")
    message.add_attachment("Attached words", filename="a.txt")
    message.add_attachment(bytes(MAX_LENGTH), "image", "png")
    assert StoredUpload(message.as_bytes(), "eml").texts == {"1": "Invoice\n\nPlain words"}


def test_blank_plain_alternative_is_replaced_by_html():
    message = make_message("Invoice", " ")
    message.add_alternative("<p>Marked words</p>", subtype="html")
    assert StoredUpload(message.as_bytes(), "eml").read_column("body") == ["Marked words"]


@pytest.mark.parametrize("charset", [b"utf-8", b"us-ascii", b"unknown-8bit"])
def test_invalid_bytes_are_replaced_with_warning(charset):
    stored = StoredUpload(b"Content-Type: text/plain; charset=%s\n\ncaf\xe9 shut" % charset, "eml")
    assert (stored.texts, stored.warnings) == ({"1": "caf\ufffd shut"}, ["wrong_charset"])


def test_zip_combines_eml_maildir_and_mbox_files():
    members = {
        "a.eml": make_message("Late", "No parcel").as_bytes(),
        "cur/17.host:2,S": "Message-ID: <c@example.test>\nFrom: ann@example.test\n\nNo refund\n",
        "Inbox.mbox/mbox": MBOX,
        "corrupt.eml": "No headers here",
    }
    stored = StoredUpload(make_zip(members), "zip")
    assert stored.texts == {"1": "Late\n\nNo parcel", "c@example.test": "No refund", **TEXTS}
    assert (stored.schema.text_columns, stored.warnings) == (["subject", "body"], ["malformed_file"])
    assert stored.details.startswith("corrupt.eml: ")


@pytest.mark.parametrize(
    "content",
    [
        "From Monday 09:00:00 we are shut\nNote: call us\n",
        "From here\nto there\n",
        "From: ann@example.test\nMessage-ID: <a@example.test>\nNo parcel\n",
    ],
)
def test_text_that_resembles_mail_is_read_by_line(content):
    assert list(StoredUpload(content, "text").texts.values()) == content.splitlines()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Some words\n", "does not start with mail headers"),
        pytest.param(MBOX.encode("utf-16"), "not valid utf-8", id="utf-16"),
        pytest.param(
            "Subject: Log\n\n" + ("word " * 1000 + "\n") * (MAX_LENGTH // 4000), "Message 1 has at least", id="long"
        ),
    ],
)
def test_invalid_mbox_is_rejected_with_cause(content, message):
    with pytest.raises(InvalidInputError, match=message):
        StoredUpload(content, "mbox")


words = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=8)
lines = words | st.sampled_from(["", "From a@example.test Tue Mar  4 09:00:00 2025", "From: bo", "From me", "> Yes"])
bodies = st.lists(lines).map(lambda body_lines: "\n".join(["Start", *body_lines]).strip())


@seeded
@given(st.lists(st.tuples(words, bodies), min_size=1), st.sampled_from(["8bit", "base64", "quoted-printable"]))
def test_messages_round_trip_through_mbox(messages, transfer_encoding):
    file = io.BytesIO()
    for subject, body in messages:
        message = make_message(subject, body, cte=transfer_encoding)
        email.generator.BytesGenerator(file, mangle_from_=True).flatten(message, unixfrom=True)
    stored = StoredUpload(file.getvalue(), None)
    assert list(zip(stored.read_column("subject"), stored.read_column("body"), strict=True)) == messages


@seeded
@given(st.integers(0, len(MBOX)), st.binary(max_size=6))
def test_corrupt_mbox_parses_or_raises_invalid_input(offset, noise):
    content = MBOX.encode()
    try:
        assert StoredUpload(content[:offset] + noise + content[offset + 3 :], "mbox").document_count > 0
    except InvalidInputError as error:
        assert error.detail
