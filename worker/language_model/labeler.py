"""Requests a distinct label and a description for each topic."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from topicd.core.settings import Settings
from topicd.models.results import TopicText
from topicd.worker.language_model.chat import ChatClient, LanguageModelError
from topicd.worker.language_model.privacy import PrivacyError, check_privacy
from topicd.worker.language_model.prompts import EXAMPLE_DESCRIPTION, TopicSample, build_messages
from topicd.worker.language_model.replies import FORMAT_CORRECTION, InvalidReplyError, parse_reply

MAX_CONCURRENT_REQUESTS = 4
MAX_CONSECUTIVE_FAILURES = 4
"""After this many failed requests the server is assumed to be down, and nothing more is sent."""
MIN_SECRET_CHARACTERS = 8  # Local servers are often given a placeholder key, such as "none".

type LabelOutcome = TopicText | LanguageModelError


class TopicLabeler:
    def __init__(self, settings: Settings, language: str, rare_names: set[str], labels: Sequence[str]) -> None:
        """`labels` has each topic's automatic or custom label, which no other topic may get."""
        self._client, self._language, self._rare_names = ChatClient(settings), language, rare_names
        self._api_key = settings.llm_api_key or ""
        self._topic_by_label = {label.casefold(): topic for topic, label in enumerate(labels)}
        self._consecutive_failures: list[LanguageModelError] = []

    async def label_topics(self, samples: Sequence[TopicSample], report: Callable[[float], None]) -> list[LabelOutcome]:
        """Return an outcome for each topic, and `report` the finished fraction. Closes the client."""
        outcomes: dict[int, LabelOutcome] = {}
        pending = enumerate(samples)

        async def consume_pending() -> None:
            for topic, sample in pending:
                outcomes[topic] = await self._get_outcome(topic, sample)
                report(len(outcomes) / len(samples))

        async with aclosing(self._client):
            await asyncio.gather(*(consume_pending() for _ in range(MAX_CONCURRENT_REQUESTS)))
        return [outcomes[topic] for topic in range(len(samples))]

    async def _get_outcome(self, topic: int, sample: TopicSample) -> LabelOutcome:
        if len(self._consecutive_failures) >= MAX_CONSECUTIVE_FAILURES:
            return self._consecutive_failures[-1]
        try:
            try:
                return await self._request_label(topic, sample)
            except InvalidReplyError as error:
                if isinstance(error, PrivacyError):  # Small models copy again even if told not to.
                    sample = sample._replace(excerpts=())
                return await self._request_label(topic, sample, error.correction)
        except LanguageModelError as error:
            if not isinstance(error, InvalidReplyError):
                self._consecutive_failures.append(error)
            return error

    async def _request_label(self, topic: int, sample: TopicSample, correction: str = "") -> TopicText:
        completion = await self._client.fetch_completion(build_messages(sample, self._language, correction))
        self._consecutive_failures.clear()
        result = parse_reply(completion)
        text = f"{result.label} {result.description}"
        has_key = len(self._api_key) >= MIN_SECRET_CHARACTERS and self._api_key in completion.text
        if has_key or result.description == EXAMPLE_DESCRIPTION:
            raise InvalidReplyError("The reply repeats the request. Try another TOPICD_LLM_MODEL.", FORMAT_CORRECTION)
        check_privacy(text, sample.excerpts, self._rare_names)
        if self._topic_by_label.setdefault(result.label.casefold(), topic) != topic:
            correction = f'Another group has the label "{result.label}", so write a more specific one.'
            raise InvalidReplyError("The reply has another topic's label. Consider merging the two.", correction)
        return result
