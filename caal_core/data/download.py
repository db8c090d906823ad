"""Downloading from hosts that are sometimes slow or down."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import pandas as pd

RETRIES, BACKOFF_SECONDS = 3, 1.5
PASSING_ERRORS = (403, 404, 408, 429, 500, 502, 503, 504)  # publishers give even the first two in passing
CONNECT_SECONDS, READ_SECONDS = 10, 60  # the second is between bytes
CHUNK = 1 << 16


class Source(NamedTuple):
    """One place where a data set is published: its files, and how they become a table with the label last."""

    urls: tuple[str, ...]
    parse: Callable[..., pd.DataFrame]


def download(url: str) -> BytesIO:
    """The file at an address, or an `OSError`. A host that cannot be reached gets only two tries."""
    import requests
    from tqdm import tqdm
    from urllib3 import Retry

    retry = Retry(RETRIES, connect=1, backoff_factor=BACKOFF_SECONDS, status_forcelist=PASSING_ERRORS)
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        with session.get(url, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)) as reply:
            reply.raise_for_status()
            size, name, file = int(reply.headers.get("Content-Length", 0)), url.rpartition("/")[2], BytesIO()
            with tqdm(desc=name, total=size or None, unit="B", unit_scale=True, leave=False) as progress:
                for chunk in reply.iter_content(CHUNK):
                    progress.update(file.write(chunk))
    file.seek(0)
    return file
