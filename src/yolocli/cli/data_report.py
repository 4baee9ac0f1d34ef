"""Telling the user what was found in a data set, and what was wrong with it."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from yolocli.data.dataset import Problem
from yolocli.data.model_labelled import MODEL_LABELLED

SHOWN = 3  # files for each cause

log = logging.getLogger("yolocli")


def report_problems(problems: Iterable[Problem]) -> None:
    by_cause = defaultdict(list)
    for cause, place in dict.fromkeys(problems):  # each split comes with those of the whole data set
        by_cause[cause].append(place)
    for cause, places in by_cause.items():
        if cause.startswith(MODEL_LABELLED):
            caveat = "Unless they were corrected, a score on them only says how well two models agree."
            log.info("%s of the pictures were %s. %s", f"{len(places):,}", cause, caveat)
            continue
        more = f" and {len(places) - SHOWN:,} more" if len(places) > SHOWN else ""
        log.warning("%d x %s: %s%s", len(places), cause, ", ".join(places[:SHOWN]), more)
