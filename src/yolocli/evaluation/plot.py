"""Charts of a detector's accuracy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolocli.base.errors import writing
from yolocli.evaluation.run import Accuracy
from yolocli.geometry.colours import palette_colour
from yolocli.outputs.figures import plain_text

MAX_PLOTTED = 100  # classes in a confusion matrix


@plain_text()
def plot_precision_recall(path: Path, accuracy: Accuracy, title: str) -> None:
    columns = 1 + len(accuracy.ap) // 28
    figure = Figure(figsize=(6 + 2.2 * columns, 6))
    axes = figure.add_axes((0.7 / figure.get_figwidth(), 0.1, 5.2 / figure.get_figwidth(), 0.83))
    lines = []
    for number, (recall, precision) in enumerate(accuracy.curves.values()):
        colour, style = np.divide(palette_colour(number), 300), ("-", "--", ":")[number % 3]
        lines += axes.step(np.r_[0, recall], np.r_[precision[:1].sum(), precision], color=colour, linestyle=style)
    axes.set(xlabel="recall", ylabel="precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.01), title=title)
    axes.grid(alpha=0.3)
    axes.legend(
        lines, [f"{ap:4.1f}  {name}" for name, ap in accuracy.ap.items()], loc=(1.02, 0), ncols=columns, fontsize=8
    )
    with writing(path):
        figure.savefig(path)


@plain_text()
def plot_confusion(path: Path, table: np.ndarray, rows: Sequence[str], columns: Sequence[str], title: str) -> None:
    """Each cell is shaded by its share of its row. Of very many classes, the commonest are shown."""
    shown = [*np.sort(np.argsort(-table[:-1].sum(1), kind="stable")[:MAX_PLOTTED]), -1]
    table = table[np.ix_(shown, shown)]
    shares = table / table.sum(1, keepdims=True).clip(min=1)
    side = 3.5 + 0.3 * len(table)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="detected as", ylabel="labelled as", title=title)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(table)), [columns[number] for number in shown], rotation=90)
    axes.set_yticks(range(len(table)), [rows[number] for number in shown])
    for row, column in np.argwhere(table):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, table[row, column], ha="center", va="center", color=colour, fontsize=7, in_layout=False)
    with writing(path):
        figure.savefig(path)
