"""The forms in which code is given: text, bytes or a file."""

import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ._results import Error

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
"""Code as text or as bytes, or the `pathlib.Path` of a file. A `str` is never a file's name."""

LANGUAGES = {".cu": "cuda", ".hip": "hip", ".cl": "cl"}


class Text(NamedTuple):
    """A source as the extension module takes it."""

    name: str
    contents: bytes
    path: str | None
    language: str | None


def read(source: Source, name: str = "<input>", language: str | None = None) -> Text:
    """`name` is what errors call a source that is no file."""
    if language not in (None, *LANGUAGES.values()):
        named = "only 'cuda', 'hip' and 'cl' are ever named"
        raise Error(f"language is {language!r}, but {named}: all else is known from its contents")
    if isinstance(source, os.PathLike):
        path = Path(source)
        shown = os.fsencode(path).decode(errors="replace")
        return Text(shown, path.read_bytes(), str(path), language or LANGUAGES.get(path.suffix))
    if not isinstance(source, str):
        return Text(name, bytes(memoryview(source)), None, language)
    if "\n" not in source and os.path.isfile(source):
        raise Error(f"a str is the code itself, so give the file as pathlib.Path({source!r})")
    return Text(name, source.encode(), None, language)
