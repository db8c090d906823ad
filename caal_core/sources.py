"""One digest of a package's code, taken as it is imported, under which its results can be cached."""

import hashlib
import os
from collections.abc import Iterator
from typing import NamedTuple


class Sources(NamedTuple):
    """A package's Python files, as they were when it was imported."""

    digest: str
    modified: dict[str, int]  # each file's time

    def edited(self) -> list[str]:
        """The files that have been written since, even if they have been put back.

        Modules load on first use, so the digest then no longer says what this process runs.
        """
        return [path for path, time in self.modified.items() if _modified(path) != time]


TRACKED: dict[str, Sources] = {}


def track(package: str, folder: str) -> None:
    """Take a package's digest. Call this as it is imported: a reload does not take it again."""
    if package in TRACKED:
        return
    digest, modified = hashlib.sha256(), {}
    for path in _python_files(folder):
        modified[path] = _modified(path)
        with open(path, "rb") as file:
            digest.update(path.removeprefix(folder).encode() + hashlib.sha256(file.read()).digest())
    TRACKED[package] = Sources(digest.hexdigest(), modified)


def _python_files(folder: str) -> Iterator[str]:
    """Those that can be imported, which leaves out an editor's copies."""
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.endswith(".py") and name.removesuffix(".py").isidentifier():
            yield path
        elif name.isidentifier() and name != "__pycache__" and os.path.isdir(path):
            yield from _python_files(path)


def _modified(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else -1
