"""The encoder for models that sentence-transformers can load. Importing this module imports torch."""

import re
import threading
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Normalize
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding
from transformers import PreTrainedTokenizerBase
from transformers.utils import logging

from topicd.models.arrays import Array
from topicd.models.device import select_device, translate_gpu_memory_errors, use_matmul_precision
from topicd.models.encoders import input_embeddings
from topicd.models.encoders.base import EncoderIdentity, LoadableEncoder, Precision
from topicd.models.encoders.checksum import hash_configuration, hash_json, hash_weights
from topicd.models.encoders.files import (
    build_unsupported_error,
    read_config,
    require_loadable_files,
    require_sentence_encoder,
)
from topicd.models.encoders.onednn import pack_linear_layers
from topicd.models.encoders.onnx_network import OnnxNetwork, supports_onnx
from topicd.models.options import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from topicd.models.progress import ProgressCallback, ignore_progress

_DEFAULT_WINDOW = 512
_UNLIMITED_WINDOW = 10**9
"""A model without a limit reports infinity or 1e30."""
# E5's model cards require this prefix for clustering, but its configuration files do not declare it.
_E5_NAME, _E5_PROMPT = re.compile(r"\be5-(small|base|large)\b(?!.*instruct)", re.IGNORECASE), "query: "
_INT8_ENCODERS = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)
"""Those whose quality in int8 has been measured. The error depends on an encoder's activation outliers."""
_TOKENS_PER_BATCH = {"onnx": 8192, "cpu": 2048, "cuda": 65_536}
_MAX_PADDING_TOKENS = {"onnx": np.inf, "cpu": 64, "cuda": 65_536}
"""Per batch: about the overhead of one more batch. `OnnxNetwork` does not pad."""
_TEXTS_PER_TOKENIZER_CALL = 1024
_MAX_CHARACTERS_PER_TOKEN = 12
"""Text past the window is never read, so it is truncated before tokenization."""


class EncoderModel:
    """Shared by every `Encoder` of one directory and device, whatever its prompt and precision."""

    def __init__(self, name: str, directory: Path, device: str) -> None:
        require_loadable_files(name, directory)
        random_state = torch.get_rng_state()
        self.network = _read_network(directory)
        used_random_numbers = not torch.equal(random_state, torch.get_rng_state())
        self._require_tokenizer(name)

        # transformers initializes the weights that a checkpoint lacks at random, so a second load reveals them.
        self.weight_hashes = hash_weights(self.network)
        second_hashes = hash_weights(_read_network(directory)) if used_random_numbers else self.weight_hashes
        if second_hashes.used != self.weight_hashes.used:
            raise build_unsupported_error(
                name,
                "its checkpoint lacks weights that its architecture uses, so its vectors would be random. "
                "Download it again, or choose another encoder.",
            )
        self.has_random_weights = second_hashes.complete != self.weight_hashes.complete
        self.configuration_hash = hash_configuration(self.network)

        max_length = self.network.max_seq_length
        self.window: int = max_length if max_length and max_length < _UNLIMITED_WINDOW else _DEFAULT_WINDOW
        self.configured_prompt: str = self.network.prompts.get(self.network.default_prompt_name or "") or ""
        self.recommended_prompt = self.configured_prompt or (_E5_PROMPT if _E5_NAME.search(name) else "")
        self.lock = threading.Lock()  # a fast tokenizer cannot be shared between threads
        self.device = device
        with translate_gpu_memory_errors():
            self.network.to(self.device)
        self.backend = "onnx" if device == "cpu" and supports_onnx(self.network) else device
        self.load_onnx_network = cache(partial(OnnxNetwork, self.network))
        if self.backend == "cpu":
            pack_linear_layers(self.network)

    @cached_property
    def words(self) -> list[str]:
        with self.lock:
            return input_embeddings.list_words(self.network)

    def tokenize_texts(self, texts: list[str]) -> list[Array]:
        """Return each text's token ids. Chunks limit the memory of the tokenizer's output, which is much larger."""
        chunks = batched(texts, _TEXTS_PER_TOKENIZER_CALL, strict=False)
        return [np.array(ids, np.int32) for chunk in chunks for ids in self._tokenize_chunk([*chunk])]

    def _tokenize_chunk(self, texts: list[str]) -> list[list[int]]:
        tokenizer = self.network.tokenizer
        with self.lock:
            if isinstance(self.network[0], StaticEmbedding):
                return [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]
            return [*tokenizer(texts, truncation=True, max_length=self.window)["input_ids"]]

    def _require_tokenizer(self, name: str) -> None:
        if isinstance(self.network[0], StaticEmbedding):
            return
        tokenizer = getattr(self.network, "tokenizer", None)
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise build_unsupported_error(name, "it has no transformers tokenizer. Choose another encoder.")
        if tokenizer.pad_token is None:
            raise build_unsupported_error(
                name, "its tokenizer has no padding token, so texts cannot be batched. Choose a sentence encoder."
            )


def _read_network(directory: Path) -> SentenceTransformer:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    config = read_config(directory / "config.json")
    if config.get("model_type") == "model2vec" and not (directory / "modules.json").is_file():
        embedding = StaticEmbedding.load(str(directory), local_files_only=True)
        modules = [embedding, Normalize()] if config.get("normalize") else [embedding]
        network = SentenceTransformer(modules=[*modules], device="cpu", local_files_only=True)
    else:
        network = SentenceTransformer(str(directory), device="cpu", local_files_only=True)
    return network.to(torch.float32).eval()


_load_model = lru_cache(maxsize=4)(EncoderModel)


class SentenceTransformerEncoder(LoadableEncoder):
    def __init__(self, model: EncoderModel, name: str, revision: str | None, prompt: str, precision: Precision) -> None:
        self._model, self._prompt = model, prompt
        self._onnx_network = model.load_onnx_network(precision) if model.backend == "onnx" else None
        self.device, self.window = model.device, model.window
        excludes_prompt = bool(prompt) and any(isinstance(m, Pooling) and not m.include_prompt for m in model.network)
        checksum = hash_json([model.weight_hashes.used, model.configuration_hash, self.window, prompt, excludes_prompt])
        self.identity = EncoderIdentity(
            name=name, revision=revision, checksum=checksum, prompt=prompt, precision=precision
        )

    @classmethod
    def can_load(cls, directory: Path) -> bool:
        return (directory / "modules.json").is_file() or (directory / "config.json").is_file()

    @classmethod
    def load(cls, expected: EncoderIdentity, directory: Path, revision: str | None) -> Self:
        if expected.checksum is None:  # 0.1.0 trained on any model type, and those models must still load.
            require_sentence_encoder(expected.name, directory)
        # Only the CPU computes int8, and float32 would change the θ of a model that was trained with it.
        model = _load_model(expected.name, directory, "cpu" if expected.precision == "int8" else select_device().type)
        is_legacy = _matches_legacy_identity(expected, model, revision)
        default_prompt = model.configured_prompt if is_legacy else model.recommended_prompt
        prompt = default_prompt if expected.prompt is None else expected.prompt
        return cls(model, expected.name, revision, prompt, _select_precision(expected, model))

    def matches(self, expected: EncoderIdentity) -> bool:
        return super().matches(expected) or _matches_legacy_identity(expected, self._model, self.identity.revision)

    def list_words(self) -> list[str]:
        return self._model.words

    def look_up_words(self, words: Sequence[str]) -> Array:
        with self._model.lock:
            return input_embeddings.look_up_words(self._model.network, words)

    def encode(self, texts: Sequence[str], progress: ProgressCallback = ignore_progress) -> Array:
        texts = [text[: self.window * _MAX_CHARACTERS_PER_TOKEN].encode(errors="replace").decode() for text in texts]
        token_ids = self._model.tokenize_texts([self._prompt + text for text in texts])
        lengths: Array = np.array([max(len(ids), 1) for ids in token_ids])  # Static encoders can return no token.
        order = np.argsort(-lengths, kind="stable")  # Batches of similar lengths minimize padding.
        lengths, backend = lengths[order], self._model.backend
        fractions = np.cumsum(lengths) / lengths.sum()

        batches, start, max_tokens = [], 0, _TOKENS_PER_BATCH[backend]
        while start < len(texts):
            padding = np.cumsum(lengths[start] - lengths[start : start + max(1, max_tokens // lengths[start])])
            batch = order[start : start + np.count_nonzero(padding <= _MAX_PADDING_TOKENS[backend])]
            with self._model.lock, use_matmul_precision("exact"), translate_gpu_memory_errors():
                try:
                    batch_embeddings = self._encode_batch([texts[i] for i in batch], [token_ids[i] for i in batch])
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise
                    max_tokens = len(batch) // 2 * lengths[start]
                    continue
            batches.append(batch_embeddings)
            start += len(batch)
            progress(fractions[start - 1])
        embeddings: Array = np.concatenate(batches)[np.argsort(order)]
        return embeddings

    def _encode_batch(self, texts: list[str], token_ids: list[Array]) -> Array:
        if self._onnx_network:
            return self._onnx_network.encode(token_ids)
        return self._model.network.encode(texts, prompt=self._prompt, batch_size=len(texts), show_progress_bar=False)


def _select_precision(expected: EncoderIdentity, model: EncoderModel) -> Precision:
    if model.backend != "onnx":
        return "float32"
    is_new_model = expected.checksum is None
    return expected.precision or ("int8" if is_new_model and expected.name in _INT8_ENCODERS else "float32")


def _matches_legacy_identity(expected: EncoderIdentity, model: EncoderModel, revision: str | None) -> bool:
    """0.1.0 stored no prompt, and a hash of every parameter. If some are random, only the commit identifies them."""
    if expected.prompt is not None or expected.checksum is None:
        return False
    if model.has_random_weights:
        return revision is not None and revision == expected.revision
    return expected.checksum == model.weight_hashes.complete
