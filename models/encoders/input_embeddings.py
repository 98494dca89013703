"""An encoder's first layer: its tokens' embeddings, which need no forward pass."""

from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from torch import nn

from topicd.models.arrays import Array

MAX_WORDS, MAX_SCANNED_TOKENS = 24_000, 60_000  # Tokenizers number their frequent tokens first.
_WORD_START_MARKS = "▁Ġ"


def list_words(network: SentenceTransformer) -> list[str]:
    ids_by_token: dict[str, int] = network.tokenizer.get_vocab()
    tokens = sorted(ids_by_token, key=ids_by_token.__getitem__)[:MAX_SCANNED_TOKENS]
    words = [word for word in dict.fromkeys(token.lstrip(_WORD_START_MARKS) for token in tokens) if word.isalpha()]
    return [word for word, ids in zip(words, _tokenize(network, words), strict=True) if len(ids) == 1][:MAX_WORDS]


def look_up_words(network: SentenceTransformer, words: Sequence[str]) -> Array:
    """Return the mean of each word's tokens."""
    tables = (module.weight for module in network.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag))
    table, token_ids = max(tables, key=len).detach(), _tokenize(network, words)
    ids, offsets = (
        torch.tensor([*values], device=table.device)
        for values in (chain.from_iterable(token_ids), accumulate(map(len, token_ids[:-1]), initial=0))
    )
    return nn.functional.embedding_bag(ids, table, offsets).numpy(force=True)


def _tokenize(network: SentenceTransformer, words: Sequence[str]) -> list[list[int]]:
    tokenizer, texts = network.tokenizer, [" " + word.encode(errors="replace").decode() for word in words]
    if isinstance(tokenizer, Tokenizer):
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
    return list(tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"])
