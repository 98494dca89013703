import io
import json
from datetime import datetime
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import StoredUpload, seeded
from tests.support.upload_files import PNG, make_docx, make_zip
from topicd.app.client.inputs import open_upload
from topicd.core.columns.dates import parse_dates
from topicd.core.ingest.readers import json_stream
from topicd.core.ingest.upload import Upload
from topicd.core.limits import Limits
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError

ANDROID_CHAT = """\
23/04/2024, 08:00 - Messages and calls are end-to-end encrypted. Tap to learn more.
23/04/2024, 08:01 - Ana changed the subject to "Trip: Rome"
23/04/2024, 08:02 - Ana: Agenda: two stops

24/04/2024 10:00 - Café
23/04/2024, 08:03 - Bo "Bear" Li: <Medien ausgeschlossen>
23/04/2024, 08:04 - Bo "Bear" Li: IMG-20240423-WA0001.jpg (bestand bijgevoegd)
The old bridge
23/04/2024, 08:05 - Ana: This message was deleted
23/04/2024, 08:06 - \u202a+44 7700 900123\u202c: @\u2068Ana\u2069 see example.com (very good) <This message was edited>
23/04/2024, 08:07 - Ana: POLL:
Which day?
OPTION: Monday (2 votes)
"""
ANDROID_TEXTS = [
    "Agenda: two stops\n\n24/04/2024 10:00 - Café",
    "The old bridge",
    "see example.com (very good)",
    "Which day?\nMonday",
]
IOS_CHAT = """\
[23.04.24, 08:00:00] Reise: \u200eNachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.
[23.04.24, 08:01:00] ~\u202fAna: Zug fällt aus \u200e<Diese Nachricht wurde bearbeitet.>
\u200e[23.04.24, 08:02:00] Bo: \u200eBild weggelassen
\u200e[23.04.24, 08:03:00] Bo: Die alte
Brücke \u200e<Anhang: 00000003-PHOTO.jpg>
\u200e[23.04.24, 08:04:00] Bo: Plan.pdf • \u200e3 Seiten \u200eDokument weggelassen
[23.04.24, 08:05:00] Bo: \u200eVerpasster Sprachanruf
"""
TELEGRAM_CHAT = {
    "name": "Trips",
    "type": "private_group",
    "id": 7,
    "messages": [
        {"id": 1, "type": "service", "date": "2024-04-23T08:00:00", "actor": "Ana", "text": ""},
        {"id": 2, "type": "message", "date": "2024-04-23T08:01:00", "from": "Ana", "text": "Late again"},
        {"id": 3, "type": "message", "date": "2024-04-23T08:02:00", "from": "Bo", "photo": "a.jpg", "text": ""},
    ],
}
SLACK_DAY = [
    {"type": "message", "subtype": "channel_join", "user": "U1", "ts": "1713859200.000100", "text": "<@U1> joined"},
    {
        "type": "message",
        "user": "U1",
        "ts": "1713859260.000200",
        "text": "<!here> <@U2> <#C1|trips> Q&amp;A at 10:30:00 in <https://a.example|the hall>:tada::skin-tone-2:",
    },
    {"type": "message", "bot_id": "B1", "ts": "1713859261.000100", "text": "Build passed"},
    {"type": "message", "user": "U3", "ts": "1713859262.000100", "text": "Daily reminder"},
    {"type": "message", "user": "U2", "user_profile": {"real_name": "Bo"}, "ts": "1713859263.000100", "text": "Yes"},
]
SLACK_USERS = [{"id": "U1", "name": "ana", "profile": {"real_name": "Ana Ruiz"}}, {"id": "U3", "is_bot": True}]
sentences = st.lists(st.text("abcé語,!", min_size=1), min_size=1, max_size=4).map(" ".join)


def read_dates(stored):
    kind = stored.schema.kinds["date"]
    assert (kind.kind, kind.ambiguous) == ("date", None)
    return parse_dates(pa.array(stored.read_column("date")), kind.date_order or "dmy", 2030).to_pylist()


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")])
def test_android_notices_and_media_are_skipped_records(newline, encoding):
    stored = StoredUpload(ANDROID_CHAT.replace("\n", newline).encode(encoding), "text", encoding=encoding)
    assert (stored.format, list(stored.texts.values()), stored.warnings) == ("whatsapp", ANDROID_TEXTS, [])
    authors = [None, None, "Ana", 'Bo "Bear" Li', 'Bo "Bear" Li', "Ana", "+44 7700 900123", "Ana"]
    assert (list(stored.schema.types), stored.read_column("author")) == (["date", "author", "text"], authors)


def test_ios_notices_are_recognized_by_direction_mark():
    stored = StoredUpload(IOS_CHAT, "text")
    assert stored.texts == {"2": "Zug fällt aus", "4": "Die alte\nBrücke"}
    assert stored.read_column("author")[1] == "Ana"


@pytest.mark.parametrize(
    "header",
    [
        "4/23/24, 9:05\u202fPM - ",
        "[4/23/24, 9:05:00 PM] ",
        "4/23/24, 9:05:00 PM: ",
        "23/4/2024, 9:05\xa0p.\xa0m. - ",
        "23/4/24 9:05 de la noche - ",
        "23.04.24, 9:05 abends - ",
        "23/04/2024 à 21:05 - ",
        "2024-04-23, 21 h 05 - ",
        "23-04-2024 21:05 - ",
        "23/04/24 21.05 - ",
        "[23.4.2024 klo 21.05.00] ",
        "23.04.24 г., 21:05 ч. - ",
        "23.04.2024 ÖS 9:05 - ",
        "2024. 04. 23. 21:05 - ",
        "24. 4. 23. 오후 9:05 - ",
        "2024/4/23 晚上9:05 - ",
        "[21:05, 23/04/2024] ",
        "23 Apr 2024, 21:05 - ",
        "\u200f٢٣\u200f/٤\u200f/٢٠٢٤، ٩:٠٥ م - ",
    ],
)
def test_whatsapp_locales_yield_identical_records(header):
    stored = StoredUpload(f"{header}Ana: Late again\n{header}Bo:\xa0So am I\n", "text")
    assert (stored.texts, stored.read_column("author")) == ({"1": "Late again", "2": "So am I"}, ["Ana", "Bo"])
    assert read_dates(stored) == [datetime(2024, 4, 23, 21, 5)] * 2


def test_unknown_day_period_omits_time():
    assert StoredUpload("23/04/2024, 9:05 xyz - Ana: Late again\n", "text").read_column("date") == ["23/04/2024"]


def test_ambiguous_whatsapp_dates_require_date_order():
    chat = "01/02/2024, 09:00 - Ana: Late again\n"
    assert StoredUpload(chat, "text").warnings == ["ambiguous_column"]
    assert read_dates(StoredUpload(chat, "text", date_order="mdy")) == [datetime(2024, 1, 2, 9)]


@seeded
@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(2010, 1, 1), datetime(2029, 1, 1)),
            sentences,
            st.lists(sentences, min_size=1, max_size=3),
        ),
        min_size=1,
    ),
    st.sampled_from(["%Y-%m-%d, %I:%M:%S %p - ", "[%Y/%m/%d %H.%M.%S] "]),
)
def test_whatsapp_messages_round_trip(messages, header):
    chat = "".join(f"{time:{header}}{author[:50]}: {'\n'.join(lines)}\n" for time, author, lines in messages)
    stored = StoredUpload(chat, "text")
    assert list(stored.texts.values()) == ["\n".join(lines) for _, _, lines in messages]
    assert stored.read_column("author") == [author[:50].strip() for _, author, _ in messages]
    assert read_dates(stored) == [time.replace(microsecond=0) for time, _, _ in messages]


@pytest.mark.parametrize(
    "content",
    [
        "[2024-04-23 08:00:00] INFO: service started\n[2024-04-23 08:00:01] app.ERROR: disk full\n",
        "2024-04-23 08:00:00 - api - WARNING - slow query: orders\n" * 2,
        "[2024-04-23 08:00:00] sshd: connection closed\n" * 2,
        "23/04/2024, 08:00 - Went to the shop\n24/04/2024, 09:00 - Stayed at home\n",
        "23/04/2024, 08:00 - Ana: Late again\n" + "An ordinary review\n" * 9,
    ],
)
def test_text_that_resembles_chat_is_plain_text(content):
    stored = StoredUpload(content, "text")
    assert (stored.format, list(stored.texts.values())) == ("text", content.splitlines())


def test_whatsapp_message_length_is_limited():
    chat = io.BytesIO(ANDROID_CHAT.encode() + b"word word\n" * 20)
    upload = Upload(chat, "text", limits=Limits(Settings(max_document_characters=150)))
    with pytest.raises(InvalidInputError, match="message that includes line"), upload.parse():
        pass


def test_whatsapp_zip_excludes_attachments():
    members = {"_chat.txt": ANDROID_CHAT, "00000001-a.png": PNG, "00000002-a.txt": "a b", "b.docx": make_docx("a", "b")}
    stored = StoredUpload(make_zip(members), "zip")
    assert (list(stored.texts.values()), stored.warnings) == (ANDROID_TEXTS, ["files_left_out"])


def test_whatsapp_paths_become_channels():
    stored = StoredUpload(make_zip({"Work.txt": ANDROID_CHAT, "Trip/_chat.txt": IOS_CHAT}), "zip")
    assert stored.read_column("channel") == ["Trip"] * 6 + ["Work"] * 8


def test_zip_of_documents_may_contain_chat():
    stored = StoredUpload(make_zip({"a.txt": ANDROID_CHAT, "b.txt": "First note", "c.txt": "Second note"}), "zip")
    assert (stored.format, list(stored.texts.values())) == ("zip", [*ANDROID_TEXTS, "First note", "Second note"])


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_telegram_chat_has_message_columns(sort_keys, is_zipped):
    content = json.dumps(TELEGRAM_CHAT, indent=1, sort_keys=sort_keys)
    stored = StoredUpload(
        make_zip({"Export/result.json": content, "Export/a.png": PNG}) if is_zipped else content, "json"
    )
    assert (stored.format, stored.texts, stored.warnings) == ("telegram", {"2": "Late again"}, [])
    assert (stored.read_column("author"), stored.read_column("channel")) == (["Ana", "Ana", "Bo"], ["Trips"] * 3)
    assert read_dates(stored)[1] == datetime(2024, 4, 23, 8, 1)


@pytest.mark.parametrize(("about", "contact_count"), [("Here is the data you requested.", 5000), ("Daten", 1)])
def test_telegram_account_yields_all_chats(about, contact_count):
    account = {
        "about": about,
        "contacts": {"list": [{"first_name": "Ana"}] * contact_count},
        "chats": {"about": "All chats", "list": [TELEGRAM_CHAT, {"id": 8, "messages": []}]},
        "left_chats": {"list": [TELEGRAM_CHAT | {"id": 9, "name": "Work"}]},
    }
    stored = StoredUpload(json.dumps(account), "json")
    assert stored.texts == {"7/2": "Late again", "9/2": "Late again"}
    assert stored.read_column("channel") == ["Trips"] * 3 + ["Work"] * 3


@seeded
@given(st.lists(st.lists(st.tuples(sentences, st.booleans()), min_size=1), min_size=1), st.integers(1, 200))
def test_telegram_entities_are_concatenated(texts, chunk_size):
    messages = [
        TELEGRAM_CHAT["messages"][1]
        | {"id": index, "text": [{"type": "bold", "text": part} if is_bold else part for part, is_bold in parts]}
        for index, parts in enumerate(texts)
    ]
    with mock.patch.object(json_stream, "CHUNK_CHARACTERS", chunk_size):
        stored = StoredUpload(json.dumps(TELEGRAM_CHAT | {"messages": messages}), "json")
    assert list(stored.texts.values()) == ["".join(part for part, _ in parts) for parts in texts]


@pytest.mark.parametrize(
    "content",
    [
        {"messages": [{"type": "message", "text": "Late again", "stars": 1}]},
        {"documents": TELEGRAM_CHAT["messages"]},
        {"documents": SLACK_DAY},
    ],
)
def test_json_that_resembles_chat_is_generic_json(content):
    assert StoredUpload(json.dumps(content), "json").format == "json"


def test_slack_directory_has_names_and_no_markup(tmp_path):
    (tmp_path / "Export/trips").mkdir(parents=True)
    (tmp_path / "Export/users.json").write_text(json.dumps(SLACK_USERS))
    (tmp_path / "Export/trips/2024-04-23.json").write_text(json.dumps(SLACK_DAY))
    with open_upload(tmp_path) as (file, _):
        file.seek(0)
        stored = StoredUpload(file.read(), "zip")
    assert stored.texts == {"trips/1713859260.000200": "Q&A at 10:30:00 in the hall", "trips/1713859263.000100": "Yes"}
    assert stored.read_column("author") == ["Ana Ruiz", "Ana Ruiz", None, "U3", "Bo"]
    assert (stored.read_column("channel"), stored.warnings) == (["trips"] * 5, ["bot_messages"])
    assert read_dates(stored)[1] == datetime(2024, 4, 23, 8, 1)


@seeded
@given(
    st.lists(st.tuples(sentences, st.sampled_from(["{}", "<@U1> {}", "<https://a.example|{}>", "{} :+1:"])), min_size=1)
)
def test_slack_markup_is_removed(parts):
    day = [
        {"type": "message", "ts": f"1713859200.{index:06}", "text": markup.format(f"{text} &lt;b&gt;")}
        for index, (text, markup) in enumerate(parts)
    ]
    assert list(StoredUpload(json.dumps(day), "json").texts.values()) == [f"{text} <b>" for text, _ in parts]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (json.dumps(TELEGRAM_CHAT)[:-20], "not valid JSON"),
        (json.dumps(TELEGRAM_CHAT | {"messages": [*TELEGRAM_CHAT["messages"], 1]}), "not an object"),
        (make_zip({"a/2024-04-23.json": json.dumps(SLACK_DAY), "a/2024-04-24.json": "{}"}), "24.json: The file is not"),
    ],
    ids=["truncated", "scalar_message", "object_as_day"],
)
def test_malformed_export_error_names_cause(content, expected):
    with pytest.raises(InvalidInputError, match=expected):
        StoredUpload(content, "json")
