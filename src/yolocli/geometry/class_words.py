"""The classes that a user means by everyday words. Data sets are matched more strictly, by `find_class`."""

import difflib
import re
from collections.abc import Iterable, Sequence

from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import COCO, COCO_TO_VOC, names, tidy

# Words for the same thing. A word for only some of a class, such as "woman" or "taxi", would promise too much.
SYNONYMS = (
    *COCO_TO_VOC.items(),
    *map(
        names,
        """person, human, pedestrian
        bicycle, bike, cycle
        car, automobile
        motorcycle, motorbike
        airplane, aeroplane, plane, aircraft
        truck, lorry
        boat, ship
        traffic light, traffic signal, stoplight
        fire hydrant, hydrant
        cow, cattle
        backpack, rucksack
        handbag, purse
        tie, necktie
        suitcase, luggage
        sports ball, ball
        tennis racket, tennis racquet, racket, racquet
        cup, mug
        donut, doughnut
        couch, sofa, settee
        potted plant, plant, houseplant, pot plant
        dining table, table
        tv, tv monitor, television, monitor
        mouse, computer mouse
        remote, remote control
        cell phone, phone, mobile phone, mobile, smartphone
        microwave, microwave oven
        refrigerator, fridge
        teddy bear, teddy
        hair drier, hair dryer""".splitlines(),
    ),
)
IRREGULAR_PLURALS = {"person": "people", "mouse": "mice", "man": "men", "child": "children", "goose": "geese"}
CLOSE = 0.8  # difflib's ratio for about one wrong letter in five
MAX_LISTED = 100  # classes, in an error


def letters(name: str) -> str:
    """Without case, spaces, underscores or hyphens."""
    return re.sub(r"[ _-]", "", tidy(name).casefold())


def forms(name: str) -> set[str]:
    """The word and whatever its plural may be."""
    word = letters(name)
    endings = {"y": "ies", "f": "ves", "fe": "ves", **IRREGULAR_PLURALS}
    found = {word, word + "s"} | {word.removesuffix(old) + new for old, new in endings.items() if word.endswith(old)}
    return found | {word + "es"} if word.endswith(("s", "x", "z", "ch", "sh", "o")) else found


def is_form_of(word: str, name: str) -> bool:
    return letters(word) in forms(name) or letters(name) in forms(word)


def synonyms(word: str) -> list[str]:
    return [other for group in SYNONYMS if any(is_form_of(word, name) for name in group) for other in group]


def meant_by(word: str, classes: Sequence[str]) -> list[int]:
    """The classes that match most closely, so that a model's own name always wins."""
    others = synonyms(word)
    tests = (
        lambda name: name == word,
        lambda name: letters(name) == letters(word),
        lambda name: is_form_of(word, name),
        lambda name: any(is_form_of(other, name) for other in others),
    )
    for matches in tests if letters(word) else tests[:1]:
        if found := [number for number, name in enumerate(classes) if name and matches(name)]:
            return found
    return []


def closest(word: str, classes: Sequence[str]) -> str | None:
    """The word for one of these classes that this one may be a slip for."""
    words = {letters(other): other for name in classes for other in (*synonyms(name), name)}
    words |= {plural: plural for name, plural in IRREGULAR_PLURALS.items() if name in words}
    close = difflib.get_close_matches(letters(word), words, 1, CLOSE)
    return words[close[0]] if close else None


def unknown_class(word: str, classes: Sequence[str]) -> YoloError:
    if meant_by(word, COCO):
        return YoloError(f"This model has no class '{word}'. Use --model coco, which has it among its 80.")
    if close := closest(word, classes):
        return YoloError(f"Unknown class '{word}'. Did you mean '{close}'?")
    if close := closest(word, COCO):
        return YoloError(f"Unknown class '{word}'. If you mean '{close}', use --model coco, which has it.")
    listed = ", ".join(classes[:MAX_LISTED]) + " and more" * (len(classes) > MAX_LISTED)
    return YoloError(
        f"Unknown class '{word}'. This model knows {listed}. "
        "For any other name, `yolo label --find NAME` and `yolo train` make a model."
    )


def class_numbers(wanted: Iterable[str], classes: Sequence[str]) -> list[int]:
    numbers = set()
    for word in map(str, wanted):
        if not (found := meant_by(word, classes)):
            raise unknown_class(word, classes)
        numbers.update(found)
    return sorted(numbers)
