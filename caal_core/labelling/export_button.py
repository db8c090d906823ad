"""Where the widget's Export button writes, and what it says about that file."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from caal_core.labelling.display import about_references
from caal_core.labelling.results import export, free_path
from caal_core.learner.active_learner import ActiveLearner


class ExportButton:
    """Exports to one file, or beside it if that holds something typed, and tells when the file is stale."""

    def __init__(self, learner: ActiveLearner, path: str | os.PathLike[str] | None) -> None:
        named_after = learner.path or learner.log_path
        name = "labelled.ris" if about_references(learner).references else "labelled.csv"
        default = f"{named_after}.{name}" if named_after else name
        self._learner, self._path = learner, Path(path or default).expanduser().absolute()
        self._written: Path | None = None

    def press(self) -> None:
        path = free_path(self._learner, self._path)
        export(self._learner, path)
        self._written = path
        with suppress(OSError):  # a log that is read-only can still be exported from
            self._learner.remember(last_export=[path.name, self._checksum()])

    def status(self) -> str:
        """Where the last press wrote or, after more answers, that its file is behind."""
        learner, written = self._learner, self._written
        name, checksum = learner.recall("last_export", (self._path.name, None))
        if self._path.with_name(name).exists() and checksum != self._checksum():
            return f"{name} {'lacks' if checksum else 'may lack'} your latest answers. Export to update it."
        if written is None:
            return ""
        order = ", ranked," if learner.find is not None else ""
        spared = f" {self._path.name} holds something else, and was left alone." * (name != self._path.name)
        behind = (
            " These are the rows as they were opened: your file has changed since." * learner.file_changed
        )
        return f"Wrote {learner.n_rows:,} rows{order} to {written}.{spared}{behind}"

    def _checksum(self) -> int:
        answers = [(entry.row, entry.label) for entry in self._learner.entries if entry.label is not None]
        return zlib.crc32(repr(answers).encode())
