"""The hyperparameters of one run: the preset's defaults for the corpus size, overridden by the user's options."""

import math
from dataclasses import dataclass, replace

from topicd.models.options import Architecture, Contrast, TrainingOptions

TOP_WORDS = 10
# The public options that override the hyperparameter of the same name, and record its resolved value.
HYPERPARAMETER_OPTIONS = {
    "steps", "batch_size", "learning_rate", "hidden_size", "cluster_weight", "contrast", "contrast_weight",
    "negative_weight", "gcn_layers", "graph_window", "positive_threshold", "negative_threshold",
    "vectors", "vector_size", "vector_window", "vector_negatives", "vector_epochs",
}  # fmt: skip


@dataclass(frozen=True)
class TermSelection:
    """The objective that selects a topic's top words. Weights are relative to the corpus's mean top-word NPMI."""

    candidate_count: int = 150
    restart_count: int = 20  # Searches from lower-ranked terms converge on the words of one repeated message.
    representative_only: bool = True  # A candidate must be frequent in the topic, and significantly distinctive.
    anchor_count: int = 3  # The highest-weighted terms are always selected, so that coherence cannot displace them.
    distinctiveness_weight: float = 0.2
    coverage_weight: float = 0.78
    reuse_weight: float = -0.6  # for a top word of another topic
    embedding_similarity_weight: float = 1.3  # separates a topic's words from those of one conversation
    context_similarity_weight: float = 0.65
    npmi_shrinkage: float = 2.5  # the co-occurrence count at which NPMI is halved; doubled without word embeddings
    allow_overlaps: bool = False  # whether a plural and its singular may both be selected
    phrase_bonus: float = 0.065  # A phrase is more informative than a word.


PAPER_TERM_SELECTION = TermSelection(
    candidate_count=80,
    restart_count=60,
    representative_only=False,
    anchor_count=0,
    distinctiveness_weight=0.08,
    coverage_weight=0,
    reuse_weight=0,
    embedding_similarity_weight=0,
    context_similarity_weight=0,
    npmi_shrinkage=0,
    allow_overlaps=True,
    phrase_bonus=0,
)


@dataclass(frozen=True)
class Hyperparameters:
    steps: int
    vector_epochs: int

    batch_size: int = 200
    learning_rate: float = 0.02
    adam_betas: tuple[float, float] = (0.8, 0.95)  # Short averages converge in half as many steps as Adam's defaults.
    decoder_rate_factor: float = 2.0  # scales the learning rate of β
    word_rate_factor: float = 0.1  # scales the learning rate of the TF-IDF weights, which overfit at the full rate
    hidden_size: int = 256
    dropout: float = 0.05
    reconstruction_weight: float = 3.0
    max_reconstructed_rows: int = 64  # of a batch. The decoder is the costliest layer, and a sample is unbiased.
    context_weight: float = 120.0
    cluster_weight: float = 30.0  # At 0 there is no clustering, and β is initialized randomly.

    contrast: Contrast = "full"
    contrast_weight: float = 10.0
    negative_weight: float = math.exp(0.5)
    gcn_layers: int = 2
    gcn_interval: int = 8  # steps between forward passes of the graph networks
    max_graph_tokens: int = 250_000  # a sample that finds each core word's strongest edges
    graph_window: int = 20
    positive_threshold: float = 0.0
    negative_threshold: float = 0.0

    term_selection: TermSelection = TermSelection()

    vectors: Architecture = "skipgram"
    vector_size: int = 100
    vector_window: int = 5
    vector_negatives: int = 5


def resolve_hyperparameters(
    options: TrainingOptions, document_count: int, token_count: int, default_steps: int | None
) -> Hyperparameters:
    defaults = Hyperparameters(
        steps=default_steps or min(max(120, document_count // 40), 200 + document_count // 200),
        vector_epochs=min(max(2, round(3e6 / token_count)), 14, math.ceil(1.4e7 / token_count)),
    )
    if options.preset == "paper":
        defaults = replace(
            defaults,
            steps=min(max(500, document_count // 16), 1500 + document_count // 200),
            learning_rate=0.03,
            adam_betas=(0.9, 0.999),
            decoder_rate_factor=1.0,
            word_rate_factor=0.3,
            hidden_size=128,
            dropout=0.0,
            reconstruction_weight=10.0,
            max_reconstructed_rows=document_count,
            context_weight=0.0,
            gcn_interval=4,
            max_graph_tokens=2_000_000,
            cluster_weight=0.0,
            term_selection=PAPER_TERM_SELECTION,
        )
    return replace(defaults, **options.model_dump(include=HYPERPARAMETER_OPTIONS, exclude_none=True))
