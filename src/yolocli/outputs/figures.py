"""What all charts share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import rc_context


@contextmanager
def plain_text() -> Iterator[None]:
    """Names are the user's text: a $ in one is no formula, and a glyph that the font lacks is no news.

    Nor is a name so long that the layout has no room for it.
    """
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        yield
