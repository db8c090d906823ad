"""Finished runs on disk: one file each, of a checksum and then plain arrays."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from caal_core.data.files import replacing
from caal_core.study.simulate import Curve

FORMAT = 2
_COUNTS = ("cycle", "n_labels", "hits", "predicted", "found")
_EXTRA = "extra."
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class RunCache:
    """Kept in `folder`, or else the one that `CAAL_CACHE` names, or else the user's cache folder."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        root = Path(folder or os.environ.get("CAAL_CACHE") or user_cache_path("caal"))
        self.folder = root.expanduser() / f"runs-{FORMAT}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def load(self, key: str, cycles: int) -> Curve | None:
        """The run's first `cycles` cycles, if that many are stored. A damaged file counts as none."""
        try:
            content = (self.folder / f"{key}.run").read_bytes()
        except OSError:
            return None
        checksum, arrays = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(key, arrays):
            return None
        with np.load(io.BytesIO(arrays), allow_pickle=False) as stored:
            length = int(stored["length"])
            if length < cycles:
                return None
            extras = {name.removeprefix(_EXTRA): stored[name] for name in stored if name.startswith(_EXTRA)}
            return Curve(length, **{name: stored[name] for name in _COUNTS}, extras=extras).cut(cycles)

    def store(self, key: str, curve: Curve) -> None:
        """Write the run whole or not at all, whenever the process is killed and whoever else is writing."""
        arrays = {name: getattr(curve, name) for name in ("length", *_COUNTS)}
        arrays |= {_EXTRA + name: seen for name, seen in curve.extras.items()}
        np.savez(buffer := io.BytesIO(), **arrays)
        with replacing(self.folder / f"{key}.run") as draft:
            draft.write_bytes(_checksum(key, buffer.getvalue()) + buffer.getvalue())


def _checksum(key: str, arrays: bytes) -> bytes:
    return hashlib.sha256(key.encode() + arrays).digest()
