"""Requests to a language model, and the handling of its replies."""

import asyncio
import itertools
import json
import socket
import threading
import time
import unicodedata
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies

from tests.support.chat_mock import LLM_API_KEY, Response, reply_with_keyword
from tests.support.servers import LanguageModelServer
from tests.support.stored_rows import seeded
from topicd.core.settings import Settings
from topicd.models.languages.detection import LANGUAGES
from topicd.models.languages.names import LANGUAGE_NAMES
from topicd.models.results import TopicText
from topicd.models.text.tokenizer import get_tokenizer
from topicd.worker.language_model import chat
from topicd.worker.language_model.chat import INVALID_REPLY, REJECTED, UNAVAILABLE, Completion
from topicd.worker.language_model.labeler import MAX_CONCURRENT_REQUESTS, TopicLabeler
from topicd.worker.language_model.privacy import check_privacy, find_rare_names, mask_personal_data
from topicd.worker.language_model.prompts import EXAMPLE_DESCRIPTION, TopicSample
from topicd.worker.language_model.replies import InvalidReplyError, parse_reply

SAMPLES = [
    TopicSample(["card", "lost", "stolen"], ["Somebody took my wallet and my card on the train"]),
    TopicSample(["recipe", "oven", "bake"], ["How long should bread stay in the oven?"]),
    TopicSample(["rocket", "orbit", "launch"], []),
]


def label_topics(url, samples=SAMPLES, language="en", labels=(), **settings):
    settings = Settings(**{"llm_url": url, "llm_model": "mock", "llm_api_key": LLM_API_KEY, **settings})
    return asyncio.run(TopicLabeler(settings, language, set(), labels).label_topics(samples, lambda _: None))


@pytest.fixture(autouse=True)
def disable_backoff(monkeypatch):
    monkeypatch.setattr(chat, "RETRY_DELAYS_SECONDS", (0, 0))


@pytest.mark.production
def test_real_server_labels_topics():
    with LanguageModelServer() as server:
        url = f"http://127.0.0.1:{server.port}/v1"
        outcomes = label_topics(url, llm_model=server.model, llm_max_tokens=28)
    assert all(isinstance(outcome, TopicText) for outcome in outcomes), outcomes
    assert len({outcome.label for outcome in outcomes}) == len(SAMPLES)
    for sample, outcome in zip(SAMPLES, outcomes, strict=True):
        assert any(word in f"{outcome.label} {outcome.description}".lower() for word in sample.words)


@pytest.mark.parametrize(
    "reply",
    [
        "Label: Lost card\nDescription: Cards that are missing.",
        'Sure! Here you go:\n\n**Label:** "Lost card"\n\n**Description**: *Cards that are missing.*\nAnything else?',
        "1. Label: Lost card. Description: Cards that are missing.\nLabel: Other",
        "### Label:\nLost card\n### Description:\nCards that are missing.",
        '```json\n{"Label": "Lost card", "description": "Cards that\\nare missing."}\n```',
        '{\n"label": "Lost card",\n"description": "Cards that are missing.",\n}',
        "<think>Label: Wrong\n{}</think>\n```text\nLost card\nCards that are missing.\n```",
        "Label: Wrong</think>Lost card\nDescription: Cards that are missing.",
        "Bezeichnung: Lost card\nBeschreibung: Cards that are missing.",
        "Label: =+Lost\u202e \x00card\ud800\u2066\nDescription: @Cards\x1b that\tare\U000e0041 missing.",
    ],
)
def test_reply_formats_give_same_text(reply):
    assert parse_reply(Completion(reply, False)) == TopicText(label="Lost card", description="Cards that are missing.")


@pytest.mark.parametrize(
    "reply",
    ["", "?!? 123", "<think>Label: Lost card", "word " * 50, "x" * 500, '{"label": 3}', "I cannot help.", "[" * 9999],
    ids=lambda reply: reply[:20],
)
def test_reply_without_usable_label_is_rejected(reply):
    with pytest.raises(InvalidReplyError):
        parse_reply(Completion(reply, False))


def test_truncated_reply_loses_its_incomplete_line():
    assert parse_reply(Completion("Label: Lost card\nDescription: Cards th", True)).description == ""
    with pytest.raises(InvalidReplyError, match="TOPICD_LLM_MAX_TOKENS"):
        parse_reply(Completion("Label: Lost ca", True))


@seeded
@given(strategies.text(max_size=8), strategies.text(), strategies.integers(1, 40))
def test_parsed_text_is_one_bounded_printable_line(label, description, repeat_count):
    reply = json.dumps({"label": f"{label[:1]}a{label[1:]}", "description": description[:8] * repeat_count})
    text = parse_reply(Completion(reply, False))
    assert len(text.label) <= 80 and len(text.description) <= 200
    categories = {unicodedata.category(each) for each in text.label + text.description if each not in "\u200c\u200d"}
    assert categories.isdisjoint({"Cc", "Cf", "Cs", "Zl", "Zp"})


@pytest.mark.parametrize(
    "private", ["ann@acme.test", "ann [at] acme [dot] test", "@ann_lee", "https://acme.test/u/ann", "555-010-9999"]
)
def test_personal_data_is_masked_in_prompts_and_rejected_in_replies(private):
    assert mask_personal_data(f"Ask {private} today").replace("[…]", "").replace(".", "").split() == ["Ask", "today"]
    with pytest.raises(InvalidReplyError):
        check_privacy(f"Complaints to {private}", [], set())


def test_reply_may_not_copy_passage_or_rare_name():
    excerpts = [
        "The parcel for Mr. Okafor, order AB1234X, never left the Berlin depot",
        "我的信用卡昨天在火车上被人偷走了",
    ]
    tokenizer = SimpleNamespace(tokenizer=get_tokenizer())
    rare_names = find_rare_names(excerpts, SimpleNamespace(preprocessor=tokenizer, stop_words=["mr"], index={"berlin"}))
    assert rare_names == {"okafor", "ab1234x"}
    for text in ("ab1234x: Never left the BERLIN depot", excerpts[1][2:]):
        with pytest.raises(InvalidReplyError, match="copies"):
            check_privacy(text, excerpts, set())
    for text in ("Okafor's parcel", "Order ab1234x"):
        with pytest.raises(InvalidReplyError, match="name"):
            check_privacy(text, excerpts, rare_names)
    check_privacy("Parcels that stay in the Berlin depot. 信用卡被盗", excerpts, rare_names)


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions"])
def test_request_has_key_sample_and_language(chat_mock, suffix):
    [text] = label_topics(f"{chat_mock.url}{suffix}?version=1", SAMPLES[:1], language="de")
    [request] = chat_mock.requests
    assert text == TopicText(label="News of card", description="Reports that concern card.")
    assert (request.path, request.authorization) == ("/v1/chat/completions?version=1", f"Bearer {LLM_API_KEY}")
    assert SAMPLES[0].excerpts[0] in request.prompt and request.prompt.endswith("in German.")


def test_every_language_has_a_name():
    assert LANGUAGE_NAMES.keys() == LANGUAGES


def iter_slow_chunks():
    while True:
        time.sleep(0.02)
        yield b" "


FAILURES = {
    "key": (lambda request: Response(401, [repr(request).encode()]), REJECTED, "TOPICD_LLM_API_KEY", 1),
    "redirect": (lambda _: Response(307, headers={"Location": "/elsewhere"}), REJECTED, "Redirects", 1),
    "rate limit": (lambda _: Response(429), UNAVAILABLE, "429", 3),
    "quota": (lambda _: Response(429, headers={"Retry-After": "3600"}), UNAVAILABLE, "quota", 1),
    "cut off": (lambda _: Response(200, [b"{"], {"Content-Length": "9"}), UNAVAILABLE, "RemoteProtocolError", 3),
    "endless": (lambda _: Response(200, iter_slow_chunks()), UNAVAILABLE, "TOPICD_LLM_TIMEOUT_SECONDS", 1),
    "huge": (lambda _: Response(200, itertools.repeat(b" " * 2**16)), INVALID_REPLY, "bytes", 1),
    "html": (lambda _: Response(200, [b"<html>\xff"]), INVALID_REPLY, "not a chat completion", 1),
    "other json": (lambda _: Response(200, [b'{"choices": ["x"]}']), INVALID_REPLY, "not a chat completion", 1),
    "key echo": (lambda request: f"Label: {request.authorization}", INVALID_REPLY, "repeats", 2),
    "example echo": (lambda _: f"Ferries\n{EXAMPLE_DESCRIPTION}", INVALID_REPLY, "repeats", 2),
    "url": (lambda _: "Thefts\nSee https://acme.test", INVALID_REPLY, "URL", 2),
}


@pytest.mark.parametrize("name", FAILURES)
def test_failure_names_cause_without_key_or_text(chat_mock, name):
    chat_mock.respond, code, cause, request_count = FAILURES[name]
    [error] = label_topics(chat_mock.url, SAMPLES[:1], llm_timeout_seconds=1 if name == "endless" else 60)
    assert (error.code, len(chat_mock.requests)) == (code, request_count)
    assert cause in error.detail and LLM_API_KEY not in error.detail and "wallet" not in error.detail


def test_reply_that_copies_is_requested_again_without_excerpts(chat_mock):
    chat_mock.respond = lambda request: "Label: Thefts\nDescription: " + request.prompt.splitlines()[1]
    [text] = label_topics(chat_mock.url, SAMPLES[:1])
    assert "wallet" not in text.description
    assert ["wallet" in request.prompt for request in chat_mock.requests] == [True, False]


def test_unreachable_server_is_reported():
    with socket.socket() as reserved:  # Bound but not listening.
        reserved.bind(("127.0.0.1", 0))
        [error] = label_topics(f"http://user:password@127.0.0.1:{reserved.getsockname()[1]}", SAMPLES[:1])
    assert error.code == UNAVAILABLE and "ConnectError" in error.detail and "password" not in error.detail


def test_requests_stop_after_consecutive_failures(chat_mock):
    chat_mock.respond = lambda _: Response(401)
    assert {error.code for error in label_topics(chat_mock.url, SAMPLES * 20)} == {REJECTED}
    assert len(chat_mock.requests) < 2 * MAX_CONCURRENT_REQUESTS


def test_transient_error_and_unsupported_parameter_are_retried(chat_mock):
    def respond(request):
        if len(chat_mock.requests) == 1:
            return Response(503)
        return Response(400) if "max_tokens" in request.body else reply_with_keyword(request)

    chat_mock.respond = respond
    assert label_topics(chat_mock.url, SAMPLES[:1])[0].label == "News of card"


def test_requests_are_concurrent_and_labels_distinct(chat_mock):
    barrier = threading.Barrier(len(SAMPLES), timeout=60)

    def respond(request):
        if "more specific" in request.prompt:
            return reply_with_keyword(request)
        barrier.wait()
        return "Taken" if request.keyword == "rocket" else "Same"

    chat_mock.respond = respond
    labels = [text.label for text in label_topics(chat_mock.url, labels=["TAKEN", "b", "c"])]
    assert labels in (["Same", "News of recipe", "News of rocket"], ["News of card", "Same", "News of rocket"])
