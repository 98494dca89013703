"""Encoders that are small enough to build in a test, and a mock hub that serves them on the loopback interface."""

import hashlib
import json
import string
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding
from transformers import BertConfig, BertModel, BertTokenizer

DIMENSION = 16
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", *string.ascii_lowercase]
TOKENS += [f"##{letter}" for letter in string.ascii_lowercase]
COMMIT = "a" * 40


def build_tokenizer():
    return BertTokenizer(vocab={token: index for index, token in enumerate(TOKENS)}, model_max_length=64)


def save_transformer(directory, model_class=BertModel, **save_options):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(TOKENS),
        hidden_size=DIMENSION,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=DIMENSION,
        max_position_embeddings=64,
        initializer_range=0.5,
    )
    model_class(config).save_pretrained(directory, **save_options)
    build_tokenizer().save_pretrained(directory)
    return directory


def save_sentence_encoder(directory, pooling_mode="mean"):
    transformer = Transformer(str(save_transformer(directory.with_name(f"{directory.name}-transformer"))))
    modules = [transformer, Pooling(DIMENSION, pooling_mode), Dense(DIMENSION, DIMENSION), Normalize()]
    SentenceTransformer(modules=modules, device="cpu").save(str(directory), create_model_card=False)
    return directory


def save_static_encoder(directory):
    """With its weights in a module directory."""
    torch.manual_seed(0)
    module_directory = directory / "0_StaticEmbedding"
    module_directory.mkdir(parents=True)
    StaticEmbedding(build_tokenizer(), embedding_dim=DIMENSION).save(str(module_directory))
    module_type = "sentence_transformers.models.StaticEmbedding"
    modules = [{"idx": 0, "name": "0", "path": module_directory.name, "type": module_type}]
    (directory / "modules.json").write_text(json.dumps(modules))
    return directory


class MockHubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory` as every repository, and records each path in `server.requested_paths`."""

    def do_HEAD(self):
        path, directory = urlsplit(self.path).path, self.server.directory
        self.server.requested_paths.append(path)
        if "/resolve/" in path:
            body = (directory / path.partition(f"/resolve/{COMMIT}/")[2]).read_bytes()
        elif "/tree/" in path:
            entries = [
                {"type": "file", "path": str(file.relative_to(directory)), "size": file.stat().st_size, "oid": "0"}
                for file in directory.rglob("*")
                if file.is_file()
            ]
            body = json.dumps(entries).encode()
        else:
            body = json.dumps({"id": "mock", "sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        """Requests are recorded, not logged."""
