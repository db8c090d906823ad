"""What every notebook does with its parameters: how much to run, on which sets, and where results go."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure
from PIL import Image as Picture

from caal_core.data.datasets import BUNDLED, DatasetUnavailable, is_available, load_dataset
from caal_core.study import plots
from caal_core.study.sweep import sweep
from support.claims import as_markdown
from support.settings import Settings

PROFILES = ("demo", "quick", "paper", "extended")
FIGURES = Path(__file__).parents[2] / "figures"  # the committed ones
SHOWN_WIDTH = 1000  # pixels, at most, of an image stored in a notebook

type Size = tuple[int, int | None]  # runs and cycles


class NothingToRun(ValueError):
    """None of the data sets that a notebook needs was asked for or can be had."""


class Study:
    """A notebook's parameters, put to use.

    Parameters
    ----------
    profile : "demo" takes seconds on bundled data, "quick" a little longer, and the others run in full.
    datasets : the data sets to use, as a list or with commas between. None leaves them to the notebook.
    output : the folder for figures and tables, from the repository's top; None saves nothing. Only a full
        run with nothing changed may write to the repository's `figures/`.
    scheduler : the address of a Dask scheduler.
    **settings : those of `Settings`.

    Examples
    --------
    >>> Study("quick", "pima,cmc", runs=2).choose(["bcancer"])
    ['pima', 'cmc']
    """

    def __init__(
        self,
        profile: str = "demo",
        datasets: str | Iterable[str] | None = None,
        output: str | os.PathLike[str] | None = None,
        scheduler: str | None = None,
        **settings: Any,
    ) -> None:
        if profile not in PROFILES:
            raise ValueError(f"Unknown profile {profile!r}. The profiles are {', '.join(PROFILES)}.")
        self.profile, self.scheduler = profile, scheduler or None
        self.full = profile in ("paper", "extended")
        self.datasets = as_names(datasets)
        self.output = _top() / Path(output).expanduser() if output else None
        self.settings = Settings(**settings)
        self.customised = bool(self.datasets or self.settings.changed())
        self.is_reference = self.full and not self.customised  # the run that the committed figures come from
        if self.output and self.output.resolve() == FIGURES.resolve() and not self.is_reference:
            raise ValueError(
                "figures/ holds the full protocol's results, which this run would overwrite. "
                "Give another output folder, such as figures/mine."
            )
        if self.output:
            print(f"Figures and tables are saved in {self.output}.")
        self._stamp = ""  # what a figure says of a run that is not the full one
        plt.rcParams.update(plots.PAPER_STYLE)

    @staticmethod
    def of(parameters: Mapping[str, Any]) -> Study:
        """The study of a notebook's `globals()`, which hold its parameters."""
        names = ["profile", "datasets", "output", "scheduler", *(field.name for field in fields(Settings))]
        return Study(**{name: parameters[name] for name in names if name in parameters})

    def pick[T](self, *, demo: T, quick: T, full: T) -> T:
        """The value for this profile."""
        return full if self.full else demo if self.profile == "demo" else quick

    def size(self, *, demo: Size, quick: Size, full: Size) -> dict[str, Any]:
        """Arguments for `sweep`: the runs and cycles asked for or else this profile's, and where to run.

        From here on, figures of any but the full, unchanged run say so.
        """
        if not self.is_reference:
            changes = [
                *self.datasets,
                *(f"{name} = {value}" for name, value in self.settings.changed().items()),
            ]
            length = "Changed run" if self.full else "Short run"
            self._stamp = ", ".join([length, *changes]) + ": not the committed figure"
        runs, cycles = self.pick(demo=demo, quick=quick, full=full)
        size = {"runs": self.settings.runs or runs, "cycles": self.settings.cycles or cycles}
        batches = {"batch_size": self.settings.batch_size} if self.settings.batch_size else {}
        return size | batches | self._where

    def choose(self, default: Iterable[str]) -> list[str]:
        """The sets that were asked for, every one of which must be had, or else those of `default`."""
        if self.datasets and (missing := unavailable(self.datasets)):
            raise DatasetUnavailable("\n".join(missing.values()))
        names = self.datasets or self.sets(default)
        if not names:
            raise NothingToRun("None of this notebook's data sets is available.")
        return names

    def sets(self, names: Iterable[str]) -> list[str]:
        """Those of the sets that are to be used, for a notebook that can use no others.

        A full profile does without none of them.
        """
        wanted = [name for name in names if not self.datasets or name in self.datasets]
        if self.profile == "demo" and not self.datasets:
            return [name for name in wanted if name in BUNDLED]
        missing = unavailable(wanted)
        if missing and self.full:
            raise DatasetUnavailable("\n".join(missing.values()))
        if missing:
            print(f"Left out, as not available here: {', '.join(missing)}.")
        return [name for name in wanted if name not in missing]

    def sweep(self, datasets: Any, methods: Any, **options: Any) -> pd.DataFrame:
        """`caal_core.sweep`, with a progress bar only for a full run that someone is watching."""
        if not len(datasets):
            raise NothingToRun("none of its data sets is asked for and available")
        return sweep(datasets, methods, **self._where | options)

    def check(self, holds: Any, finding: str) -> None:
        """Insist on a finding, which is a truth value or one for each case, and untested without cases.

        With other sets or settings it may fairly fail, and is only reported.
        """
        cases = np.ravel([] if holds is None else holds)
        if len(cases) and cases.all():
            print(f"Checked: {finding}.")
        elif self.customised:
            print(f"{'Not found with these settings' if len(cases) else 'Cannot be tested here'}: {finding}.")
        else:
            raise AssertionError(f"This run does not bear out that {finding}.")

    def save(self, figure: Figure, name: str, numbers: pd.DataFrame) -> None:
        """Show the figure, and save it as PNG and PDF with the plotted numbers beside it."""
        if self._stamp:
            figure.text(0.5, 1.005, self._stamp, ha="center", va="bottom", style="italic", size="small")
        if self.output is not None:
            plots.save_figure(figure, self._path(name))
            _write(numbers, self._path(f"{name}.csv"), digits=5)
        _show(plots.render(figure, dpi=min(100, SHOWN_WIDTH / figure.get_figwidth())))
        plt.close(figure)

    def save_table(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        """Save the table as CSV, and return it to be shown."""
        if self.output is not None:
            _write(table, self._path(f"{name}.csv"), digits=6)
        return table

    def save_large_table(self, table: pd.DataFrame, name: str) -> None:
        """Save the table as CSV, compressed."""
        if self.output is not None:
            _write(table, self._path(f"{name}.csv.gz"), digits=6, compression={"method": "gzip", "mtime": 0})

    def load_table(self, name: str) -> pd.DataFrame | None:
        """What a notebook has saved under this name: in the output folder or, without one, in `figures/`."""
        path = _committed(f"{name}.csv") if self.output is None else self.output / f"{name}.csv"
        return pd.read_csv(path) if path and path.is_file() else None

    def committed_table(self, name: str) -> pd.DataFrame | None:
        """The full run's table of this name, if it is in `figures/`."""
        return pd.read_csv(path) if (path := _committed(f"{name}.csv")) else None

    def show_full(self, name: str) -> None:
        """Show the committed figure of this name, if there is one and this run did not make it."""
        if not self.is_reference and (path := _committed(f"{name}.png")):
            display(Markdown(f"**The full run** (`figures/{path.name}`):"))
            with Picture.open(path) as stored:
                picture = stored.convert("RGB")
            picture.thumbnail((min(SHOWN_WIDTH, picture.width * 100 // plots.SAVED_DPI), picture.height))
            _show(picture)

    def show_table(self, table: pd.DataFrame, name: str, caption: str, with_full: bool = False) -> None:
        """Save the table and show it under a caption, followed if asked by the committed one of this name."""
        display(Markdown(f"**{caption}**"), self.save_table(table, name))
        if with_full and not self.is_reference and (path := _committed(f"{name}.csv")):
            full = pd.read_csv(path, index_col=list(range(table.index.nlevels)), keep_default_na=False)
            display(Markdown(f"**The full run** (`figures/{path.name}`):"), full)

    def show_verdicts(self, place: str, about: str = "") -> None:
        """Show the committed verdicts at a place such as "CAAL Fig. 3", or those that mention `about`."""
        if (claims := self.committed_table("claims")) is not None:
            own = claims[(claims["place"] == place) & claims["claim"].str.contains(about, regex=False)]
            display(Markdown(f"**Verdicts on the full run** (`figures/claims.csv`):\n\n{as_markdown(own)}"))

    @property
    def _where(self) -> dict[str, Any]:
        here = (
            {"n_jobs": 1} if self.profile == "demo" else {}
        )  # starting workers would take longer than the runs
        return {"scheduler": self.scheduler, "progress": self.full and self.output is None, **here}

    def _path(self, name: str) -> Path:
        assert self.output is not None
        self.output.mkdir(parents=True, exist_ok=True)
        return self.output / name


def as_names(datasets: str | Iterable[str] | None) -> list[str]:
    """Data sets' names from a list, or from text with commas or spaces between. Unknown ones are refused."""
    names = datasets.replace(",", " ").split() if isinstance(datasets, str) else list(datasets or ())
    for name in names:
        is_available(name)
    return list(dict.fromkeys(names))


def unavailable(names: Iterable[str]) -> dict[str, str]:
    """Download the sets that are not here yet. For each that cannot be had, say how to supply it."""
    reasons = {}
    for name in names:
        try:
            if not is_available(name):
                load_dataset(name)
        except DatasetUnavailable as error:
            reasons[name] = str(error)
    return reasons


def _top() -> Path:
    """Papermill runs a notebook at the repository's top, and Jupyter in the notebook's own folder."""
    return Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()


def _committed(file: str) -> Path | None:
    return next(
        (path for top in (_top(), FIGURES.parent) if (path := top / "figures" / file).is_file()), None
    )


def _show(picture: Picture.Image) -> None:
    display(Image(plots.compact_png(picture)))


def _write(table: pd.DataFrame, path: Path, digits: int, **options: Any) -> None:
    named = any(table.index.names) or not pd.api.types.is_integer_dtype(table.index)
    table.to_csv(path, index=named, float_format=f"%.{digits}g", lineterminator="\n", **options)
