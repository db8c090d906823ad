"""Texts to vectors: a pretrained model that runs on this machine, or the user's own function."""

import hashlib
import os
import sqlite3
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from caal_core.parts import PACKAGE, Array

MODEL = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
FILES = (WEIGHTS[0], "config.json", "special_tokens_map.json", "tokenizer_config.json", "tokenizer.json")
MAX_TOKENS = 256  # the longest input that the model is meant for
MAX_CHARACTERS = 16 * MAX_TOKENS  # no more than this is handed to the tokenizer
CHUNK = 256  # texts embedded between writes to the cache, so that an interruption loses little
QUIET_SECONDS = 3  # work that ends sooner shows no progress bar


class Embedder:
    """Turns texts into vectors. This base has none to give, which leaves words alone."""

    @property
    def available(self) -> bool:
        """Whether it can be called. Asking may download and load a model."""
        return False

    @property
    def note(self) -> str:
        """What stands for a text's meaning, for `learner.columns`."""
        return "words alone"

    @property
    def identity(self) -> Any:
        """A value that changes whenever the vectors would, for the keys of caches."""
        return None

    def __call__(self, texts: Sequence[str]) -> Array:
        """A float32 row for each text."""
        raise NotImplementedError


@dataclass(frozen=True)
class OwnFunction(Embedder):
    """The user's function, with its result checked. Nothing names it, so its vectors are not stored."""

    function: Callable[[list[str]], Any]

    @property
    def available(self) -> bool:
        return True

    @property
    def note(self) -> str:
        return f"embeddings by {getattr(self.function, '__name__', type(self.function).__name__)}"

    @property
    def identity(self) -> Any:
        return self.function

    def __call__(self, texts: Sequence[str]) -> Array:
        result = self.function(list(texts))
        wanted = (
            f"embed= must return a row of finite numbers for each of the {len(texts):,} texts it is given"
        )
        try:
            vectors = np.asarray(result if hasattr(result, "__len__") else list(result), np.float32)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{wanted}, not this {type(result).__name__}: {error}") from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise ValueError(f"{wanted}, but the result's shape is {vectors.shape}.")
        if not np.isfinite(vectors).all():
            raise ValueError(f"{wanted}, but the result holds NaN or infinity.")
        return vectors


@dataclass(frozen=True)
class Pretrained(Embedder):
    """A sentence-transformers model in ONNX form: the one in `folder`, or else `MODEL`, downloaded once."""

    folder: Path | None = None

    @property
    def available(self) -> bool:
        return isinstance(_load(self.folder), _Network)

    @property
    def note(self) -> str:
        network = _load(self.folder)
        if isinstance(network, str):
            return f"words alone, as {network}"
        return f"embeddings by {self.folder.name if self.folder else Path(MODEL).name}"

    @property
    def identity(self) -> Any:
        return getattr(_load(self.folder), "digest", None)

    def __call__(self, texts: Sequence[str]) -> Array:
        from joblib import cpu_count
        from tqdm.auto import tqdm

        network = _load(self.folder)
        if isinstance(network, str):
            raise RuntimeError(f"These texts cannot be embedded, as {network}.")
        # A lone surrogate, which a broken export can hold, is not text that a tokenizer takes.
        heads = [" ".join(text[:MAX_CHARACTERS].split()).encode(errors="replace") for text in texts]
        keys = [hashlib.blake2b(head, digest_size=16).digest() for head in heads]
        found = network.cache.read(keys)
        missing = list({key: head for key, head in zip(keys, heads, strict=True) if key not in found}.items())
        if missing:
            progress = tqdm(total=len(missing), desc="Embedding", unit=" texts", delay=QUIET_SECONDS)
            with progress, ThreadPoolExecutor(cpu_count()) as threads:
                for start in range(0, len(missing), CHUNK):
                    chunk = dict(missing[start : start + CHUNK])
                    fresh = dict(zip(chunk, threads.map(network.embed, chunk.values()), strict=True))
                    network.cache.write(fresh)
                    found |= fresh
                    progress.update(len(chunk))
        halves = np.frombuffer(b"".join(found[key] for key in keys), np.float16)
        return halves.reshape(len(keys), -1).astype(np.float32)


def as_embedder(embed: Any = True) -> Embedder:
    """Read `embed=`: True for the pretrained model, False for none, a model's folder, or a function.

    True follows the variable CAAL_EMBED if that is set, to a folder or to "false".
    """
    if embed is True or embed is None:
        embed = os.environ.get("CAAL_EMBED") or True
    if isinstance(embed, str):
        embed = {"true": True, "1": True, "false": False, "0": False}.get(embed.lower(), embed)
    if isinstance(embed, Embedder):
        return embed
    if isinstance(embed, bool | np.bool_):
        return Pretrained() if embed else Embedder()
    if isinstance(embed, str | os.PathLike):
        folder = Path(embed).expanduser().resolve()
        _weights_in(folder)
        return Pretrained(folder)
    if callable(embed):
        return OwnFunction(embed)
    raise TypeError(
        "embed= takes True, False, a model's folder or a function from a list of texts to their vectors, "
        f"not {type(embed).__name__}. Vectors that you already have go into the pool, as a column."
    )


class VectorCache:
    """Vectors by the hash of their text, in a file that only its owner can read, as they give texts away.

    A cache that cannot be read or written costs time, and nothing else.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def path(self) -> Path:
        from platformdirs import user_cache_path

        top = Path(os.environ.get("CAAL_CACHE") or user_cache_path("caal")).expanduser()
        return top / "vectors" / f"{self._name}.db"

    def read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """The vectors of those keys that it holds."""
        found: dict[bytes, bytes] = {}
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as database:
            for start in range(0, len(keys), CHUNK):
                some = keys[start : start + CHUNK]
                marks = ",".join("?" * len(some))
                found.update(
                    database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", some)
                )
        return found

    def write(self, vectors: dict[bytes, bytes]) -> None:
        """Store the vectors under their keys."""
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as database, database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())

    def _connect(self) -> sqlite3.Connection:
        path = self.path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        database = sqlite3.connect(path)
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        return database


class _Network:
    """A loaded model, and the cache of its vectors."""

    def __init__(self, folder: Path) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        weights = _weights_in(folder)
        content = (folder / weights).read_bytes() + (folder / "tokenizer.json").read_bytes()
        digest = f"{hashlib.sha256(content).hexdigest()[:16]}-{MAX_TOKENS}"
        name = f"caal/{digest}/{weights}"
        with suppress(ValueError):  # already registered, from another folder
            source = ModelSource(hf=MODEL)
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=0, model_file=weights)
        model = TextEmbedding(
            name, cache_dir=str(folder), specific_model_path=str(folder), threads=1, cuda=False
        )
        network: Any = model.model
        network.tokenizer.enable_truncation(max_length=MAX_TOKENS)
        self._model, self.digest, self.cache = model, digest, VectorCache(digest)

    def embed(self, text: bytes) -> bytes:
        """One text at a time: a quantised model scales by its whole batch, so neighbours would matter."""
        (vector,) = self._model.embed([text.decode()])
        return vector.astype(np.float16).tobytes()


@cache
def _load(folder: Path | None) -> _Network | str:
    """The model or, with one warning, why it cannot be had. A folder that the user named must work."""
    try:
        import fastembed  # noqa: F401
    except ImportError:
        return _do_without(
            "the text extra is not installed", 'On Python 3.14, run pip install ".[text]" in the clone'
        )
    try:
        return _Network(folder or _download())
    except Exception as error:  # the hub's client and the runtime each have errors of their own
        if folder is not None:
            raise ValueError(f"The model in {folder} cannot be loaded: {error}") from error
        remedy = f"Go online, or copy huggingface.co/{MODEL} to a folder and name that in embed="
        return _do_without(f"the model could not be had ({type(error).__name__})", remedy)


def _do_without(reason: str, remedy: str) -> str:
    warnings.warn(
        f"Texts are compared by their words alone, which takes more labels, as {reason}. {remedy}; "
        "or choose words alone with embed=False.",
        skip_file_prefixes=PACKAGE,
    )
    return reason


def _download() -> Path:
    """The model's folder in Hugging Face's cache. Only files that are not there yet are asked for."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    offline = os.environ.get("CAAL_OFFLINE", "0") not in ("", "0")
    for file in FILES:
        if not isinstance(path := try_to_load_from_cache(MODEL, file), str):
            path = hf_hub_download(MODEL, file, local_files_only=offline)
    return Path(str(path)).parent


def _weights_in(folder: Path) -> str:
    weights = next((name for name in WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not all((folder / name).is_file() for name in FILES[-2:]):
        raise ValueError(
            f"{folder} is not a model's folder. That holds {' and '.join(FILES[-2:])}, and one of "
            f"{', '.join(WEIGHTS)}, as huggingface.co/{MODEL} does."
        )
    return weights
