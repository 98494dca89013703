"""Hashes of what determines an encoder's vectors.

They cover the loaded model, not its files or its float outputs, so file layout and device do not affect them. Stored
models are compared with these hashes: a change to what they cover needs a compatibility path.
"""

import hashlib
import json
import re
from typing import Any, NamedTuple

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Module, Normalize, Transformer
from sentence_transformers.sentence_transformer.modules import Dropout, Pooling, StaticEmbedding
from transformers import PreTrainedConfig

# Normalizers and pre-tokenizers are compared by output, because their serialization varies between library versions.
_TOKENIZER_PROBE = (
    " The QUICK fox's e-mail:\t12,345.67%  (a_b)\r\nCafé cafe\u0301 Straße İ ﬁ Ｆ² … “x” a\u00a0b\u200bc\x07 "
    "Привет Ελλάς مرحبا नमस्ते 中文字 がカ 한국어 ไทย 🙂 " + "ab" * 60
)
_CONFIG_KEYS_WITHOUT_EFFECT = re.compile(
    r"drop|initializer|classif|summary_|use_cache|tie_word_embeddings|(bos|eos|sep|cls|mask)_token_id"
)


class WeightHashes(NamedTuple):
    used: str
    """The hash of the parameters that the sentence vector depends on."""
    complete: str
    """The hash of every parameter, which is the checksum that 0.1.0 stored."""


def hash_weights(model: SentenceTransformer) -> WeightHashes:
    """Parameter names are excluded, because libraries rename them."""
    used_ids = _find_used_parameter_ids(model)
    complete_hash, used_hash = hashlib.sha256(), None
    for parameter in model.parameters():
        data = parameter.detach().contiguous().numpy().data
        if id(parameter) not in used_ids:
            # The two hashes are equal up to the first unused parameter, so most weights are hashed only once.
            used_hash = used_hash or complete_hash.copy()
        elif used_hash:
            used_hash.update(data)
        complete_hash.update(data)
    return WeightHashes((used_hash or complete_hash).hexdigest(), complete_hash.hexdigest())


@torch.inference_mode(False)
@torch.enable_grad()
def _find_used_parameter_ids(model: SentenceTransformer) -> set[int]:
    """Return the leaves of a sentence vector's autograd graph. BERT's pooler, for example, is not one."""
    model.requires_grad_()
    pending = [model(model.preprocess(["a", "two words"]))["sentence_embedding"].grad_fn]
    visited = set()
    while pending:
        if (node := pending.pop()) is not None and node not in visited:
            visited.add(node)
            pending.extend(child for child, _ in node.next_functions)
    return {id(node.variable) for node in visited if hasattr(node, "variable")}


def hash_configuration(model: SentenceTransformer) -> str:
    """Return a hash of the architecture, the tokenizer and the modules that follow the first, such as pooling."""
    modules = [module for module in model.modules() if isinstance(module, Module) and not isinstance(module, Dropout)]
    return hash_json([_describe_module(module) for module in modules])


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _describe_module(module: Module) -> list[Any]:
    """The common modules list their settings, so that a key that the library adds or renames has no effect."""
    match module:
        case Transformer():
            tokenizer: Any = module.tokenizer
            token_ids = tokenizer(_TOKENIZER_PROBE, verbose=False)["input_ids"]
            vocabulary = (
                _describe_vocabulary(tokenizer.backend_tokenizer) if tokenizer.is_fast else tokenizer.get_vocab()
            )
            architecture = _describe_architecture(module.config)
            return ["transformer", architecture, vocabulary, token_ids, tokenizer.truncation_side]
        case StaticEmbedding():
            token_ids = module.tokenizer.encode(_TOKENIZER_PROBE, add_special_tokens=False).ids
            max_length = (module.tokenizer.truncation or {}).get("max_length")
            return ["static", _describe_vocabulary(module.tokenizer), token_ids, max_length]
        case Pooling():
            return ["pooling", module.pooling_mode]
        case Dense():
            return ["dense", type(module.activation_function).__name__, module.use_residual]
        case Normalize():
            return ["normalize"]
        case _:
            return [type(module).__name__, module.get_config_dict()]


def _describe_architecture(config: Any) -> dict[str, Any]:
    """Return the values that differ from their defaults, so that a key that transformers adds has no effect."""
    values, defaults = config.to_dict(), type(config)().to_dict()
    return {"model_type": config.model_type} | {
        key: values.get(key)
        for key in defaults.keys() - PreTrainedConfig().to_dict().keys()
        if values.get(key) != defaults[key] and not _CONFIG_KEYS_WITHOUT_EFFECT.search(key)
    }


def _describe_vocabulary(tokenizer: Any) -> list[Any]:
    """Return the tokens with their ids or Unigram scores, the BPE merges, and the added tokens."""
    state = json.loads(tokenizer.to_str())
    vocabulary = state["model"]["vocab"]
    if state["model"]["type"] == "Unigram":  # the last digits of a score do not survive a round trip through JSON
        vocabulary = [(token, round(score, 4)) for token, score in vocabulary]
    added_tokens = {token["content"]: token["id"] for token in state["added_tokens"]}
    return [vocabulary, state["model"].get("merges"), added_tokens]
