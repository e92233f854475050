"""Passwords in URLs. They are taken out as the settings are made, so no log, message or recording can hold one."""

import re
from urllib.parse import quote, unquote

_MASK = "***"
# After the user's name and up to the last @, since people type @, / and # in passwords as they are.
# Digits, a slash and a parameter are a port and a path instead.
_LOGIN = re.compile(r"(://[^:/]*:)(?!\d+/[^@]*=)(.*)(?=@)", re.DOTALL)
_PARAMETER = re.compile(r"((?:pass(?:word|wd)?|pwd|pas|token|key|auth)=)[^&;]*", re.IGNORECASE)

_whole_urls: dict[str, str] = {}  # one for each configured camera


def hide_password(url: str) -> str:
    """The URL with its secrets masked. Only `with_password` has them after this."""
    whole = _LOGIN.sub(lambda found: found[1] + quote(unquote(found[2]), safe="*"), url, count=1)
    shown = _PARAMETER.sub(rf"\1{_MASK}", _LOGIN.sub(rf"\1{_MASK}", whole, count=1))
    if shown != whole:
        _whole_urls[shown] = whole
    return shown


def with_password(shown: str) -> str:
    """For opening the connection, and nothing else."""
    return _whole_urls.get(shown, shown)
