"""A model's accuracy by class, as lines of text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolocli.evaluation.run import Accuracy
    from yolocli.evaluation.threshold import Counts


def accuracy_table(accuracy: Accuracy, counts: dict[str, Counts]) -> Iterator[str]:
    """A heading, a row for each class, and one for all."""
    from yolocli.evaluation.threshold import total

    def cell(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:.{digits}f}"

    def row(name: str, ap: float | None, count: Counts) -> tuple[str, ...]:
        return name, cell(ap, 1), cell(count.precision, 2), cell(count.recall, 2), f"{count.objects:,}"

    rows = [
        ("class", "AP", "precision", "recall", "objects"),
        *(row(name, accuracy.ap.get(name), count) for name, count in counts.items()),
        row("all", accuracy.map, total(counts.values())),
    ]
    width = max(len(name) for name, *_ in rows)
    for name, ap, precision, recall, objects in rows:
        yield f"{name:{width}}  {ap:>5}  {precision:>9}  {recall:>6}  {objects:>7}"
