"""Network addresses, and keeping their passwords out of sight."""

import re

# Up to the last @, because people paste passwords that hold @, / or # without escaping them.
USER_AND_PASSWORD = re.compile(r"(://[^/:\s]*:).*@")
# Many cameras take the password in the path or the query instead.
NAMED_SECRET = re.compile(r"((?:pass(?:word|wd|phrase)?|pwd|pas|token|key|secret|auth|signature|sig)=)[^&;\s]*", re.I)


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[a-z][a-z0-9+]*://", source, re.I) is not None


def mask(text: str) -> str:
    """`text` with the passwords of its URLs replaced by ***."""
    before, separator, after = USER_AND_PASSWORD.sub(r"\1***@", text).partition("://")
    return before + separator + NAMED_SECRET.sub(r"\1***", after)
