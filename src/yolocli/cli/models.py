"""`yolo models`."""

import json

from yolocli.cli import options


def models(as_json: options.Json = False) -> None:
    """List the models that have a name."""
    from rich.console import Console
    from rich.table import Table

    from yolocli.models.catalog import BUNDLED, CATALOG, bundled_file

    rows = []
    for name, entry in CATALOG.items():
        size, state = None, "none: train it"
        if name in BUNDLED:
            size, state = bundled_file(name).stat().st_size, "bundled"
        elif entry.releases:
            size, state = (
                entry.releases[0].download.size,
                "on disk" if entry.releases[0].path.exists() else "not downloaded",
            )
        rows.append(
            {
                "name": name,
                "bytes": size,
                "classes": len(entry.classes),
                "imgsz": entry.imgsz,
                "map": entry.accuracy,
                "weights": state,
            }
        )
    if as_json:
        print(json.dumps(rows))
        return
    table = Table("Name", "Size", "Classes", "Input", "mAP at IoU 0.5", "Weights", box=None, pad_edge=False)
    for label, length, *rest in (row.values() for row in rows):
        table.add_row(str(label), f"{length / 1e6:.0f} MB" if isinstance(length, int) else "", *map(str, rest))
    Console(highlight=False).print(table, "The bundled models' mAP is measured here. The others' is their authors'.")
