"""The table of counts as a picture: a panel for each place, with the sources end to end."""

import io
from collections import defaultdict
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from yolocli.analysis.counting import Row
from yolocli.outputs.figures import plain_text

MAX_CLASSES = 8  # in a panel: the most counted
UNITS = ((7200, 3600, "hours"), (180, 60, "minutes"), (0, 1, "seconds"))  # from this length on: seconds in a unit


def end_to_end(sources: Iterable[Sequence[Row]]) -> list[Row]:
    joined: list[Row] = []
    for rows in sources:
        shift = joined[-1].end - rows[0].start if joined else 0
        joined += [row._replace(start=row.start + shift, end=row.end + shift) for row in rows]
    return joined


def draw_panel(axes: Axes, rows: list[Row], unit: int, as_flow: bool) -> None:
    """A line shows `in` upwards and `out` downwards, with the classes stacked. A zone shows its occupancy."""
    by_class = defaultdict(list)
    for row in rows:
        if row.entered or row.left or row.seconds:
            by_class[row.name].append(row)
    ranked = sorted(by_class, key=lambda name: -sum(row.entered + row.left for row in by_class[name]))[:MAX_CLASSES]
    stacked: dict[tuple[float, int], float] = defaultdict(float)  # by interval and sign
    for number, name in enumerate(ranked):
        bars = []
        for row in by_class[name]:
            shown = (row.entered, -row.left) if row.seconds is None else (row.entered if as_flow else row.occupancy,)
            left, right = row.start / unit, (row.start + 0.92 * (row.end - row.start)) / unit
            for sign, height in enumerate(shown):
                bottom = stacked[row.start, sign]
                top = stacked[row.start, sign] = bottom + height
                if height:
                    bars.append([(left, bottom), (right, bottom), (right, top), (left, top)])
        # `Axes.bar` makes an object of each bar, which takes many seconds for a week's. The outline shows thin ones.
        axes.add_collection(PolyCollection(bars, color=f"C{number}", linewidth=0.5))
    if ranked:
        axes.autoscale_view()
        axes.legend(axes.collections, ranked, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        axes.set_ylim(0, 1)
    meaning = "out  |  in" if rows[0].seconds is None else "new objects" if as_flow else "mean occupancy"
    axes.set(
        title=rows[0].place, ylabel=meaning, xlim=(rows[0].start / unit, max(rows[-1].end, rows[0].start + 1) / unit)
    )
    axes.axhline(0, color="black", linewidth=0.8)
    axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    axes.locator_params("y", integer=rows[0].seconds is None or as_flow)
    axes.grid(axis="y", alpha=0.3)


def chart(sources: Iterable[Sequence[Row]], distinct: bool) -> bytes:
    """A PNG. With `distinct`, a zone shows the objects that came into it."""
    rows = end_to_end(sources)
    places = list(dict.fromkeys(row.place for row in rows))
    unit, unit_name = next((unit, name) for least, unit, name in UNITS if rows[-1].end >= least)
    with plain_text():
        figure = Figure(figsize=(10, 0.6 + 2.4 * len(places)), layout="constrained")
        for axes, place in zip(figure.subplots(len(places), squeeze=False)[:, 0], places, strict=True):
            draw_panel(axes, [row for row in rows if row.place == place], unit, distinct)
        figure.axes[-1].set_xlabel(unit_name)
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
    return picture.getvalue()
