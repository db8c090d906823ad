"""Image embeddings that need no image files: digits and letters, seen by a ResNet-18 trained on ImageNet.

The weights are those of timm/resnet18.a1_in1k (Wightman, Touvron and Jégou; Apache 2.0). The network is run
in NumPy, on small pictures, which spares the benchmark a deep-learning library.
"""

import re
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Memory
from matplotlib import get_data_path
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFont
from platformdirs import user_cache_path
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from caal_core.data.datasets import load_dataset
from caal_core.parts import Array

MODEL = "timm/resnet18.a1_in1k"
SIDE, N_DRAWN, BATCH = 64, 3_000, 50  # pixels, pen digits that are drawn, and pictures embedded at a time
LETTERS, N_PRINTED = "aceghknrsu", 2_000
MEANS, DEVIATIONS = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of ImageNet


def load_images(name: str) -> tuple[Array, Array]:
    """Embeddings and classes: UCI's "scanned digits" or "drawn digits", or our own "printed letters"."""
    return Memory(user_cache_path("caal") / "images", verbose=0).cache(_embedded)(name)


def _embedded(name: str) -> tuple[Array, Array]:
    if name == "scanned digits":
        cells, y = load_digits(return_X_y=True)
        small = (Image.fromarray((row.reshape(8, 8) * 255 / 16).astype(np.uint8)) for row in cells)
        pictures = [picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for picture in small]
    elif name == "printed letters":
        rng, y = np.random.default_rng(0), np.arange(N_PRINTED) % len(LETTERS)
        pictures = [_printed(LETTERS[code], rng) for code in y]
    else:
        strokes, y = (np.asarray(part)[:N_DRAWN] for part in load_dataset("digits", binary=False))
        pictures = [_drawn(stroke.reshape(-1, 2)) for stroke in strokes]
    grey = np.array(pictures, np.float32)[..., None] / 255
    parts = np.array_split((grey - MEANS) / DEVIATIONS, len(grey) // BATCH)
    return normalize(np.vstack([_resnet(part) for part in parts])), y


def _drawn(points: Array) -> Image.Image:
    """A pen's path through points from 0 to 100."""
    picture, path = Image.new("L", (280, 280)), [(60 + 1.6 * x, 240 - 2 * y) for x, y in points.tolist()]
    ImageDraw.Draw(picture).line(path, 255, width=20, joint="curve")
    return picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


def _printed(letter: str, rng: np.random.Generator) -> Image.Image:
    """A letter in one of Matplotlib's typefaces, at a random size, place and tilt."""
    folder = Path(get_data_path(), "fonts", "ttf")
    faces = sorted(
        path for path in folder.glob("[DS]*") if re.match(r"DejaVu(?!.*Display)|STIXGen", path.name)
    )
    font = ImageFont.truetype(faces[rng.integers(len(faces))], int(rng.integers(44, 60)))
    picture, place = Image.new("L", (SIDE, SIDE)), SIDE / 2 + rng.uniform(-3, 3, 2) - [0, 4]
    ImageDraw.Draw(picture).text(tuple(place), letter, 255, font, "mm")
    return picture.rotate(rng.uniform(-25, 25), Image.Resampling.BICUBIC)


def _resnet(x: Array) -> Array:
    """The last layer's mean features, for pictures indexed by row, column and colour."""
    x = _windows(_convolved(x, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(-2, -1))
    for layer, block in product(range(1, 5), range(2)):
        name, stride = f"layer{layer}.{block}.", 2 if layer > 1 and block == 0 else 1
        inner = _convolved(x, name + "conv1", name + "bn1", stride).clip(0)
        shortcut = _convolved(x, name + "downsample.0", name + "downsample.1", 2) if stride == 2 else x
        x = (_convolved(inner, name + "conv2", name + "bn2", 1) + shortcut).clip(0)
    return x.mean(axis=(1, 2))


def _convolved(x: Array, convolution: str, norm: str, stride: int) -> Array:
    """A convolution and its batch normalisation."""
    weights = _weights()
    kernel = weights[f"{convolution}.weight"]
    mean, variance, scale, shift = (
        weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    x = np.tensordot(_windows(x, kernel.shape[-1], stride), kernel, ([4, 5, 3], [2, 3, 1]))
    return (x - mean) * (scale / np.sqrt(variance + 1e-5)) + shift


def _windows(x: Array, size: int, stride: int) -> Array:
    padded = np.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


@cache
def _weights() -> dict[str, Array]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download(MODEL, "model.safetensors"))
