"""Downloading from hosts that are sometimes slow or down."""

import time
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

import pandas as pd

PAUSES = (0, 1, 3, 8)  # seconds before each round of tries
CONNECT_SECONDS = (5, 15)  # for each try at a host that cannot be reached, which gets no more than these
READ_SECONDS = 60  # between bytes
CHUNK = 1 << 16


class Source(NamedTuple):
    """One place where a data set is published: its files, and how they become a table with the label last."""

    urls: tuple[str, ...]
    parse: Callable[..., pd.DataFrame]


def replies(sources: Sequence[Source], failures: dict[str, str]) -> Iterator[tuple[Source, list[BytesIO]]]:
    """The files of each source as they can be had. Those that fail are tried again after the rest.

    Even 403 and 404 earn another try, since publishers give them in passing. `failures` gets the last
    error of each source that has not answered, under its first address.
    """
    import requests

    unreachable = dict.fromkeys(sources, 0)  # for each source still to try, how often it was
    for pause in PAUSES:
        time.sleep(pause if unreachable else 0)
        for source, n in list(unreachable.items()):
            try:
                files = [_download(url, CONNECT_SECONDS[n]) for url in source.urls]
            except requests.RequestException as error:
                failures[source.urls[0]] = f"the download failed ({error})"
                unreachable[source] += isinstance(error, requests.ConnectionError)
                if unreachable[source] == len(CONNECT_SECONDS):
                    del unreachable[source]
            else:
                del unreachable[source]
                failures.pop(source.urls[0], None)
                yield source, files


def _download(url: str, connect_seconds: float) -> BytesIO:
    import requests
    from tqdm import tqdm

    with requests.get(url, stream=True, timeout=(connect_seconds, READ_SECONDS)) as reply:
        reply.raise_for_status()
        size, name, file = int(reply.headers.get("Content-Length", 0)), url.rpartition("/")[2], BytesIO()
        with tqdm(desc=name, total=size or None, unit="B", unit_scale=True, leave=False) as progress:
            for chunk in reply.iter_content(CHUNK):
                progress.update(file.write(chunk))
    file.seek(0)
    return file
