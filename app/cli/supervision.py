"""Human-readable output for a codebook, and for a model's evaluation on held-out labels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from topicd.app.cli.output import print_lines, print_notice, print_table

if TYPE_CHECKING:
    from topicd.app.client.schemas import CodebookEntry
    from topicd.models.results import Topic

MAX_CONFUSED_PAIRS = 5


def print_codebook(entries: Sequence[CodebookEntry]) -> None:
    rows = [(index, e.parent, e.label, len(e.examples), e.description) for index, e in enumerate(entries)]
    print_table([">Topic", "Parent", "Label", ">Examples", "Description"], rows)


def print_evaluation(evaluation: Mapping[str, Any] | None, topics: Sequence[Topic]) -> None:
    """`topics` includes the hidden ones."""
    if not evaluation:
        print_notice("The model has no evaluation. That needs a label_column with enough labelled documents.")
        return

    scope = f"On {evaluation['held_out']:,} held-out documents"
    scope += ", before the model was updated or refitted" if evaluation["inherited"] else ""
    print_lines(f"{scope}: accuracy {evaluation['accuracy']:.1%}, macro F1 {evaluation['macro_f1']:.3f}")
    rows = [
        (
            e["topic"],
            f"{e['precision']:.1%}",
            f"{e['recall']:.1%}",
            f"{e['support']:,}",
            topics[e["topic"]].label,
        )
        for e in evaluation["topics"]
    ]
    print_table([">Topic", ">Precision", ">Recall", ">Held out", "Label"], rows)
    if pairs := evaluation["confused_pairs"][:MAX_CONFUSED_PAIRS]:
        print_lines("")
        pair_rows = [(f"{e['documents']:,}", topics[e["topic"]].label, topics[e["predicted"]].label) for e in pairs]
        print_table([">Errors", "Labelled", "Predicted"], pair_rows)
