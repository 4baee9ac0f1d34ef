"""`yolo models`."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from yolocli.cli import options

if TYPE_CHECKING:
    from rich.table import Table

    from yolocli.models.listing import Listed

HUB_NOTE = "With the extra `hub`, any DETR, RT-DETR, D-FINE, YOLOS or OWL runs, such as:"
NOTE = """The bundled models' mAP is measured here. The others' is their authors'.
It is at IoU 0.5, but * marks the mean from 0.5 to 0.95, which is much stricter."""


def table(rows: list[Listed], left_out: Sequence[str] = ()) -> Table:
    from rich.table import Column, Table

    cells = [
        {
            "Name": ", ".join([row["name"], *row["aliases"]]),
            "Size": f"{row['bytes'] / 1e6:.0f} MB" if row["bytes"] else "",
            "Classes": str(row["classes"]),
            "Input": str(row["imgsz"]),
            "mAP": row["map"] if row["iou"] == "0.5" else f"{row['map']}*",
            "Licence": row["licence"],
            "Weights": row["weights"],
        }
        for row in rows
    ]
    headers = [header for header in cells[0] if header not in left_out]
    columns = (Column(header, no_wrap=header != "mAP") for header in headers)
    made = Table(*columns, box=None, pad_edge=False, collapse_padding=True)
    for row in cells:
        made.add_row(*(row[header] for header in headers))
    return made


def models(as_json: options.Json = False) -> None:
    """List the models that have a name."""
    from rich.console import Console

    from yolocli.models.formats.hub import is_hub
    from yolocli.models.listing import list_models

    rows = list_models()
    if as_json:
        print(json.dumps(rows))
        return
    named, on_hub = ([row for row in rows if is_hub(row["name"]) is wanted] for wanted in (False, True))
    console = Console(highlight=False)
    console.print(table(named), "", HUB_NOTE, table(on_hub, left_out=("Classes", "Input")), "", NOTE, sep="\n")
