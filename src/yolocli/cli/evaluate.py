"""`yolo eval`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from yolocli.base.errors import writing
from yolocli.base.files import RUNS, claim
from yolocli.cli import options
from yolocli.cli.console import console, print_facts

RULES = {
    "voc07": "VOC07: 11-point AP at IoU 0.5",
    "voc12": "VOC12: area under the curve at IoU 0.5",
    "coco": "COCO: mean AP at IoU 0.5 to 0.95",
}


def evaluate(
    context: Context,
    data: Annotated[Path, Argument(help="A data set's folder, or its .yaml, .data, .json or .xml file.")],
    fast: options.Fast = False,
    model: options.Model = None,
    split: Annotated[
        Literal["test", "val", "train", "all"] | None,
        Option(help="Default: test if there is one, else val, which is held out as in training if there is none."),
    ] = None,
    rule: Annotated[Literal["voc07", "voc12", "coco"], Option(help="How AP is defined.")] = "voc07",
    conf: Annotated[
        float | None,
        Option(min=0, max=1, help="The threshold for precision, recall and --mistakes. Default: the model's own."),
    ] = None,
    mistakes: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save pictures of the worst misses and false boxes, and a confusion matrix."),
    ] = None,
    as_json: options.Json = False,
    no_save: Annotated[bool, Option("--no-save", help="Do not plot precision and recall in runs/eval.")] = False,
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: options.Imgsz = None,
    tile: options.Tile = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure a model's accuracy, and sort its mistakes.

    \b
    yolo eval data/voc --fast
    yolo eval my-data --model runs/train/best.safetensors --rule coco --json
    yolo eval my-data --model runs/train/best.safetensors --mistakes mistakes/
    """
    from rich.progress import Progress

    from yolocli.cli.accuracy_table import accuracy_table
    from yolocli.cli.data_report import report_problems
    from yolocli.evaluation.run import EVAL_CONF
    from yolocli.evaluation.threshold import at_threshold, total
    from yolocli.jobs.evaluate import check_objects, choose_split, score

    chosen = choose_split(data, split)
    report_problems(chosen.dataset.problems)
    check_objects(chosen, data)
    pictures = (sample.path for sample in chosen.dataset.samples)
    detector = options.make_detector(context, chosen.dataset.classes, pictures, conf=EVAL_CONF)
    conf = max(detector.model.info.conf if conf is None else conf, EVAL_CONF)
    if mistakes:
        from yolocli.evaluation.mistake_folder import make_folder

        make_folder(mistakes)
    images = len(chosen.dataset.samples)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Detecting", total=images)
        scores = score(detector, chosen.dataset, rule, lambda: bar.advance(task))
    accuracy, errors = scores.accuracy, scores.errors
    counts = at_threshold(scores.dataset, scores.results, conf)

    which = "pictures" if chosen.name == "all" else f"{chosen.name} pictures"
    facts = options.describe(detector) | {"Data": f"{images:,} {which}, read as {chosen.layout}"}
    if chosen.held_out:
        facts["Note"] = "These are the pictures that training holds out. --split all scores the whole data set."
    if scores.unknown:
        facts["Unknown"] = f"{', '.join(scores.unknown)}: the model lacks these classes, so they score 0"
    if not no_save:
        from yolocli.evaluation.plot import plot_precision_recall

        with writing(RUNS / "eval"):
            plot = claim(RUNS / "eval" / "precision-recall.png")
        plot_precision_recall(plot, accuracy, f"mAP {accuracy.map:.1f} ({RULES[rule]})")
        facts["Plot"] = str(plot)
    if mistakes:
        from yolocli.evaluation.mistake_folder import save_mistakes
        from yolocli.evaluation.mistakes import find_mistakes

        found = find_mistakes(scores.dataset, scores.results, conf)
        save_mistakes(mistakes, found, scores.dataset.classes, conf)
        facts["Mistakes"] = f"{len(found.missed):,} missed and {len(found.false):,} false; the worst are in {mistakes}"
    print_facts(facts)
    if as_json:
        overall = total(counts.values())
        measured = {"map": accuracy.map, "rule": rule, "split": chosen.name, "images": images, "ap": accuracy.ap}
        at_conf = {"conf": conf, "precision": overall.precision, "recall": overall.recall}
        by_class = {name: count._asdict() for name, count in counts.items()}
        print(json.dumps(measured | {"errors": errors} | at_conf | {"counts": by_class}))
        return
    print(*accuracy_table(accuracy, counts), sep="\n")
    print(f"mAP {accuracy.map:.1f} ({RULES[rule]}). Precision and recall are at --conf {conf:g} and IoU 0.5.")
    print("Best detections:", ", ".join(f"{share:.1f}% {kind}" for kind, share in errors.items()))
