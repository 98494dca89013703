"""The training options. `None` and `auto` are resolved from the corpus, or from an update's base model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from topicd.models.codebook import MAX_TOPICS as MAX_TOPICS
from topicd.models.codebook import CodebookEntry, ParsedLabels, normalize_label, parse_labels, validate_codebook
from topicd.models.errors import InvalidInputError
from topicd.models.languages.detection import LANGUAGES

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_GCTM_ONLY_OPTIONS = """
    preset contrast context unit encoder batch_size learning_rate hidden_size cluster_weight contrast_weight
    negative_weight gcn_layers graph_window positive_threshold negative_threshold
"""
Contrast = Literal["full", "positive", "negative", "none"]
Granularity = Literal["coarse", "auto", "fine"]
Architecture = Literal["skipgram", "cbow"]
# An update inherits these, which define preprocessing and the vector space. The others are resolved or provided again.
INHERITED_OPTIONS = {
    "context",
    "unit",
    "outlier_threshold",
    "encoder",
    "phrases",
    "boilerplate",
    "stop_words",
    "ignore_column",
    "label_column",
    "label_separator",
    "vectors",
    "vector_size",
}
# An update applies these. The others describe the base model's frozen network.
APPLIED_OPTIONS = {
    "topics", "seed", "sample", "language", "phrases", "boilerplate", "stop_words", "min_df", "max_df",
    "max_vocabulary", "steps", "vector_size", "vector_window", "vector_negatives", "vector_epochs", "ignore_column",
    "unit", "outlier_threshold", "label_column", "label_separator", "codebook",
}  # fmt: skip


class TrainingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    topics: Annotated[int, Field(ge=2, le=MAX_TOPICS)] | Literal["auto"] = Field(
        "auto", description="Number of topics."
    )
    granularity: Granularity = Field(
        "auto", description="With `topics=auto`: fewer, broader topics, or more, narrower ones."
    )
    method: Literal["gctm", "lda"] = Field("gctm", description="`lda` is Gibbs sampling, as in the Topic2Vec paper.")
    preset: Literal["default", "paper"] = Field("default", description="`paper` reproduces the GCTM paper's tables.")
    contrast: Contrast = Field("full", description="Which samples the contrastive loss uses: the paper's ablations.")
    vectors: Architecture = Field("skipgram", description="Topic2Vec's architecture.")
    runs: int = Field(1, ge=1, le=20, description="Train with this many seeds, and count each topic's recurrence.")
    context: Literal["auto", "full", "static"] = Field(
        "auto",
        description="`full`: the sentence encoder reads every document. `static`: it reads a sample of short "
        "documents, or else the vocabulary, and inference does not need it.",
    )
    unit: Literal["auto", "document", "clause"] = Field(
        "auto", description="What topics are learned from. `clause` suits short texts that each cover several aspects."
    )
    encoder: str | None = Field(None, description="A sentence-transformers model from the operator's allow-list.")
    seed: int = Field(0, ge=0, lt=2**31, description="The same corpus, options and seed give the same model.")

    sample: int | None = Field(
        None, ge=100, description="The size of the random training sample, 200,000 by default. All are scored."
    )

    seed_topic: list[str] = Field(
        [], max_length=MAX_TOPICS, description="A topic's comma-separated seed words. Repeat for topics 0, 1 and so on."
    )

    label_column: str | None = Field(
        None, min_length=1, description="A column of known labels. Each becomes a topic. A blank cell is unlabelled."
    )
    label_separator: str | None = Field(
        None, min_length=1, max_length=10, description="Splits a cell of `label_column` into several labels."
    )
    codebook: list[CodebookEntry] = Field(
        [], max_length=MAX_TOPICS, description="Topics to learn from their names. Entry `i` is topic `i`."
    )

    outlier_threshold: float | None = Field(
        None, ge=0, le=1, description="A text with a higher novelty gets no topic. At 1, any known word is enough."
    )

    language: str = Field("auto", description="A two-letter code, such as `de`. It chooses stop words and the encoder.")
    phrases: bool = Field(True, description="Whether top words may be phrases, such as `credit card`.")
    boilerplate: Literal["drop", "keep"] = Field(
        "drop", description="What to do with mail headers, quoted replies, signatures and passages that repeat."
    )
    stop_words: list[str] = Field([], description="Words to ignore, in addition to the built-in list. May repeat.")
    ignore_column: list[str] = Field(
        [], max_length=20, description="A column that topics must not follow, such as the brand. May repeat."
    )
    min_df: int | None = Field(None, ge=1, description="Keep words found in at least this many documents.")
    max_df: float | None = Field(None, gt=0, le=1, description="Keep words found in at most this share of documents.")
    max_vocabulary: int | None = Field(None, ge=10, le=200_000, description="Maximum size of the core vocabulary.")

    steps: int | None = Field(None, ge=10, le=1_000_000, description="GCTM's training steps, or LDA's sweeps.")
    batch_size: int | None = Field(None, ge=8, le=10_000, description="Documents in a step.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="Adam's peak learning rate.")
    hidden_size: int | None = Field(None, ge=8, le=1024, description="Width of the encoder's hidden layer.")
    cluster_weight: float | None = Field(None, ge=0, le=1000, description="The weight of the clustering loss.")
    contrast_weight: float | None = Field(None, ge=0, le=1000, description="γ, the weight of the contrastive loss.")
    negative_weight: float | None = Field(None, gt=0, le=100, description="α, the weight of the negative sample.")
    gcn_layers: int | None = Field(None, ge=1, le=4, description="L, the depth of the word graphs' networks.")
    graph_window: int | None = Field(None, ge=2, le=100, description="Tokens in a window of the word graphs.")
    positive_threshold: float | None = Field(None, ge=0, le=1, description="μ+, the minimum NPMI of a positive edge.")
    negative_threshold: float | None = Field(None, ge=0, le=1, description="μ-, the minimum -NPMI of a negative edge.")

    vector_size: int | None = Field(None, ge=8, le=1024, description="Dimensions of Topic2Vec's vectors.")
    vector_window: int | None = Field(None, ge=1, le=15, description="Topic2Vec's context, in words on each side.")
    vector_negatives: int | None = Field(None, ge=1, le=50, description="Topic2Vec's negative samples for each pair.")
    vector_epochs: int | None = Field(None, ge=1, le=1000, description="Topic2Vec's passes over the corpus.")

    @property
    def column_names(self) -> list[str]:
        """The corpus's columns that training reads, as the user spelled them."""
        return [*self.ignore_column, *([self.label_column] if self.label_column else [])]

    @property
    def is_supervised(self) -> bool:
        return bool(self.label_column or self.codebook)

    def parse_label_column(self, cells: Sequence[str | None], *, is_update: bool = False) -> ParsedLabels:
        """Return the labels in `cells`, or raise InvalidInputError if they conflict with the other options."""
        min_count = 0 if is_update or self.codebook else 2 if self.topics == "auto" else 1
        labels = parse_labels(cells, self.label_separator, min_label_count=min_count)
        count = len({normalize_label(name) for name in [*labels.names, *(entry.label for entry in self.codebook)]})
        self.resolve_topic_count(count, is_update=is_update)
        return labels

    def resolve_topic_count(self, label_count: int, *, is_update: bool = False) -> int:
        """Return the topic count of a model with `label_count` provided topics, or raise InvalidInputError."""
        if label_count > (limit := MAX_TOPICS if self.topics == "auto" else self.topics):
            fix = "Provide fewer labels" if label_count > MAX_TOPICS else "Raise topics, or omit it"
            raise InvalidInputError("invalid_option", f"{label_count} labels exceed the {limit} topics. {fix}.")
        if self.topics == "auto" and label_count < 2 and not is_update:
            raise InvalidInputError(
                "invalid_option", "A model needs 2 topics. Add a codebook entry, or set topics to discover the others."
            )
        return label_count if self.topics == "auto" else self.topics

    def select_encoder(self, languages: Sequence[str]) -> str:
        return self.encoder or (DEFAULT_ENCODER if set(languages) == {"en"} else MULTILINGUAL_ENCODER)

    def apply_resolved_values(self, values: Mapping[str, object]) -> TrainingOptions:
        """Return a copy updated with those of `values` that are options of its method."""
        names = [name for name in type(self).model_fields if name in values and self._is_applicable(name)]
        return TrainingOptions.model_validate(self.model_dump() | {name: values[name] for name in names})

    @property
    def min_topic_count(self) -> int:
        return len(self.seed_topic) if self.topics == "auto" else self.topics

    def require_clusters(self, option: str) -> None:
        if self.method == "lda" or self.preset == "paper" or self.cluster_weight == 0:
            raise InvalidInputError(
                "invalid_option", f"{option} needs method=gctm, preset=default and a cluster_weight above 0."
            )

    def _is_applicable(self, name: str) -> bool:
        return self.method == "gctm" or name not in _GCTM_ONLY_OPTIONS.split()

    @field_validator("language")
    @classmethod
    def _validate_language(cls, language: str) -> str:
        if language != "auto" and language not in LANGUAGES:
            raise ValueError(f"Use auto, or one of {', '.join(sorted(LANGUAGES))}")
        return language

    @field_validator("codebook")
    @classmethod
    def _validate_codebook(cls, codebook: list[CodebookEntry]) -> list[CodebookEntry]:
        return validate_codebook(codebook)

    @model_validator(mode="after")
    def _validate_supervision(self) -> Self:
        if not self.is_supervised:
            return self
        option = "label_column" if self.label_column else "codebook"
        self.require_clusters(option)
        if self.topics != "auto" and len(self.codebook) > self.topics:
            raise ValueError(f"{len(self.codebook)} codebook entries exceed topics={self.topics}. Raise topics")
        if self.seed_topic:
            raise ValueError(f"{option} and seed_topic both define topics. Put the seeds in a codebook")
        if self.granularity != "auto":
            raise ValueError(f"{option} defines the topics, so it takes no granularity. Set topics to discover more")
        if self.runs > 1:
            raise ValueError(f"The topics of {option} are the same in every run. Omit runs")
        if self.label_column and self.unit == "clause":
            raise ValueError("label_column labels whole documents, so it takes no unit=clause. Omit unit")
        if self.label_column and normalize_label(self.label_column) in map(normalize_label, self.ignore_column):
            raise ValueError(f"{self.label_column!r} is both label_column and ignore_column. Omit one of them")
        return self

    @model_validator(mode="after")
    def _validate_option_combinations(self) -> Self:
        if any(not seed.replace(",", "").strip() or len(seed) > 1000 for seed in self.seed_topic):
            raise ValueError("Each seed_topic needs a word, and its maximum length is 1,000 characters")
        if self.topics != "auto" and len(self.seed_topic) > self.topics:
            raise ValueError(f"{len(self.seed_topic)} seed_topic values exceed topics={self.topics}. Raise topics")
        if self.topics != "auto" and self.granularity != "auto":
            raise ValueError(
                f"granularity={self.granularity} needs topics=auto, not topics={self.topics}. Omit one of them"
            )
        if self.seed_topic:
            self.require_clusters("seed_topic")
        if self.unit == "clause":
            self.require_clusters("unit=clause")
        if ignored := [name for name in self.model_dump(exclude_defaults=True) if not self._is_applicable(name)]:
            raise ValueError(f"method=lda does not use {', '.join(ignored)}. Leave that out, or use method=gctm")
        return self


def check_new_model_options(options: TrainingOptions) -> None:
    """Raise InvalidInputError for `options` that are valid only with a base model."""
    if options.label_separator and not options.label_column:
        raise InvalidInputError("invalid_option", "label_separator needs label_column. Name the column of labels.")
    if options.codebook and not options.label_column:
        options.resolve_topic_count(len(options.codebook))


def resolve_update_options(options: TrainingOptions, base: TrainingOptions) -> TrainingOptions:
    """Return `options` with the values inherited from `base`. Raise InvalidInputError if the two conflict."""
    options.require_clusters("base_model")
    if options.seed_topic:
        raise InvalidInputError("invalid_option", "An update keeps its topic ids, so it takes no seed_topic.")
    if options.granularity != "auto":
        raise InvalidInputError(
            "invalid_option", "An update keeps its topics, so it takes no granularity. Train a new model."
        )
    if options.topics != "auto" and base.topics != "auto" and options.topics < base.topics:
        raise InvalidInputError(
            "invalid_option", f"topics={options.topics} is below the base model's {base.topics}. Merge to get fewer."
        )
    for name in ("context", "unit", "encoder"):
        if base.encoder and getattr(options, name) not in (None, "auto", value := getattr(base, name)):
            raise InvalidInputError("invalid_option", f"An update keeps the base model's {name}, {value}. Omit {name}.")
    if options.label_column and base.unit == "clause":
        raise InvalidInputError("invalid_option", "A model of clauses takes no label_column. Train a new model.")
    if options.is_supervised:
        base.require_clusters("A base model for label_column or codebook")
    provided = options.model_dump(exclude_unset=True, exclude_none=True)
    for name in ("context", "unit"):
        if provided.get(name) == "auto":
            del provided[name]
    provided["stop_words"] = [*dict.fromkeys(base.stop_words + options.stop_words)]
    provided["ignore_column"] = [*dict.fromkeys(base.ignore_column + options.ignore_column)]
    return TrainingOptions.model_validate(base.model_dump(include=INHERITED_OPTIONS) | provided)


def find_update_warnings(
    options: TrainingOptions, base: TrainingOptions, topic_count: int
) -> Iterator[dict[str, JsonValue]]:
    """Yield warnings about the `options` that an update with `topic_count` topics did not satisfy."""
    provided = options.model_dump(exclude=APPLIED_OPTIONS, exclude_defaults=True)
    if unused := ", ".join(name for name, value in provided.items() if value != getattr(base, name)):
        detail = f"An update keeps the base model's weights, so it did not apply {unused}. Train a new model."
        yield {"code": "option_not_applied", "detail": detail}
    if options.topics not in ("auto", topic_count):
        detail = f"The new corpus has too few clusters for {options.topics} topics, so the model has {topic_count}."
        yield {"code": "fewer_topics", "detail": detail}
