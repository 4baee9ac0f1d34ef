"""A data set that a network learns in seconds: a red or a blue rectangle on grey."""

import numpy as np
from PIL import Image

XML = """<annotation><object><name>{}</name><difficult>0</difficult>
<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"""


def make_voc(root, count, names=("blue", "red")):
    """`count` training pictures and ten for testing."""
    year, rng = root / "VOC2007", np.random.default_rng(0)
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (year / folder).mkdir(parents=True)
    for number in range(count + 10):
        (x, y), (width, height) = rng.integers(0, 32, 2), rng.integers(32, 64, 2)
        pixels = np.full((96, 128, 3), 114, np.uint8)
        pixels[y : y + height, x : x + width] = (220, 30, 30) if number % 2 else (30, 30, 220)
        Image.fromarray(pixels).save(year / f"JPEGImages/{number}.jpg", quality=95)
        (year / f"Annotations/{number}.xml").write_text(
            XML.format(names[number % 2], x + 1, y + 1, x + width, y + height)
        )
    for split, numbers in (("trainval", range(count)), ("test", range(count, count + 10))):
        (year / f"ImageSets/Main/{split}.txt").write_text("".join(f"{number}\n" for number in numbers))
    return root
