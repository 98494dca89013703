"""Running a BERT-type sentence encoder on a CPU: its layers on ONNX Runtime, and its other modules on torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling

from topicd.models.arrays import Array
from topicd.models.encoders.base import Precision
from topicd.models.encoders.onnx_graph import serialize_bert_layers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Otherwise the import starts a thread that reports usage to Microsoft.
import onnxruntime

_ARCHITECTURES = ("BertModel", "RobertaModel", "XLMRobertaModel")
_TEXT_MODALITY = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
_TOKENS_PER_CHUNK = 256  # Its activations stay in the cache.
_MAX_LAYER_PARAMETERS = 500_000_000
"""A serialized graph has a limit of 2 GiB."""


def supports_onnx(network: SentenceTransformer) -> bool:
    """Return whether `OnnxNetwork` computes the same function as `network`."""
    transformer, *head = network
    if type(transformer) is not Transformer or type(transformer.model).__name__ not in _ARCHITECTURES:
        return False
    model: Any = transformer.model
    return (
        model.config.hidden_act == "gelu"
        and not model.config.is_decoder
        and transformer.modality_config == _TEXT_MODALITY
        and not transformer.processing_kwargs
        and all(type(m) in (Dense, Normalize) or (type(m) is Pooling and m.include_prompt) for m in head)
        and sum(parameter.numel() for parameter in model.encoder.parameters()) <= _MAX_LAYER_PARAMETERS
    )


class OnnxNetwork:
    def __init__(self, network: SentenceTransformer, precision: Precision) -> None:
        transformer, *self._head = network
        model: Any = transformer.model
        self._embeddings, self._dimension = model.embeddings, network.truncate_dim
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Threads that take whole chunks never wait for each other.
        # The graph is already fused where that is faster.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It caches a plan for each input shape.
        graph = serialize_bert_layers(model, precision)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    @torch.inference_mode()
    def encode(self, token_ids: Sequence[Array]) -> Array:
        """Return one vector per text. Consecutive texts of equal length are processed together."""
        chunk_ids = np.cumsum([0, *map(len, token_ids[:-1])]) // _TOKENS_PER_CHUNK
        chunks = [
            [self._embeddings(torch.from_numpy(np.stack([*group]))) for _, group in groupby(token_ids[start:stop], len)]
            for start, stop in pairwise(np.flatnonzero(np.diff(chunk_ids, prepend=-1, append=-1)).tolist())
        ]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            outputs = [*chain.from_iterable((pool.map if len(chunks) > 1 else map)(self._run_layers, chunks))]
        return torch.cat([self._pool_tokens(torch.from_numpy(tokens)) for tokens in outputs]).numpy()

    def _run_layers(self, groups: Sequence[torch.Tensor]) -> list[Array]:
        """Each group has shape (text_count, token_count, hidden_size), as has its output."""
        shapes = np.array([group.shape for group in groups])
        row_counts = shapes[:, :1] * shapes[:, 1:2]
        ends = row_counts.cumsum(axis=0)
        rows = np.concatenate([group.numpy().reshape(-1, group.shape[2]) for group in groups])
        (rows,) = self._session.run(None, {"rows": rows, "starts": ends - row_counts, "ends": ends, "shapes": shapes})
        return list(map(np.reshape, np.split(rows, ends[:-1, 0]), shapes, strict=True))

    def _pool_tokens(self, tokens: torch.Tensor) -> torch.Tensor:
        features = {"token_embeddings": tokens, "attention_mask": torch.ones(tokens.shape[:2], dtype=torch.long)}
        for module in self._head:
            features = module(features)
        return features["sentence_embedding"][:, : self._dimension]
