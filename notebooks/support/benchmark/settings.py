"""The benchmark's experiments: on which tasks each runs, how the labels come, and who takes part."""

from collections.abc import Sequence
from typing import NamedTuple

from caal_core.methods import Method
from support.benchmark import features, peers
from support.benchmark.features import Features
from support.benchmark.pools import EMBEDDING, IDLE, POOLS, TELLING, TEXT, Pool, vectors_of
from support.benchmark.results import BALANCED, BUDGETS
from support.benchmark.tasks import RARE, TASKS, Task

RUNS, NOISE, KNOWN = 3, 0.1, 15
GRID = tuple(round(10 * 2 ** (step / 4)) for step in range(25))  # from 10 to 640 labels, 19% apart
STEPS = sorted({*range(1, 10), *(round(10 * 2 ** (step / 8)) for step in range(33)), *GRID})  # 9% up to 160
_TENS, _FIFTIES, _EARLY = range(10, 161, 10), (50, 100, 150), [n for n in STEPS if n <= BUDGETS[-1]]


class Entrant(NamedTuple):
    """A method, and what it is shown of each task if not the pool as it is."""

    method: Method
    features: Features | None = None


class Setting(NamedTuple):
    """An experiment, with the number of labels after each batch and those at which to score."""

    entrants: Sequence[Entrant]
    tasks: Sequence[Task | Pool] = TASKS
    steps: Sequence[int] = STEPS
    scored: Sequence[int] = GRID
    runs: int = RUNS
    noise: float | None = None  # the rate of wrong answers
    known: int = 0  # rows of the rare class that are labelled beforehand


def _shown(method: Method, name: str, what: Features) -> Entrant:
    return Entrant(method.replace(name=f"{method.name}, {name}"), what)


def _pools(*kinds: str) -> list[Pool]:
    return [pool for pool in POOLS if pool.kind in kinds]


_AUTO = Method.named("auto")
_OURS = [Entrant(_AUTO), Entrant(_AUTO.aiming("balanced").replace(name=BALANCED))]
_PEERS = {method.name: method for method in peers.ON_TABLES}
_ROBUST = ("margin, forest", "margin, logistic")
_FEW = [_OURS[0], *(Entrant(_PEERS[name]) for name in _ROBUST)]
_TEXT_FEATURES = {"TF-IDF": features.tfidf, "embedding": vectors_of, "both": features.tfidf_and_embedding}
_PROBES, _RARE = peers.ON_EMBEDDINGS[:2], [task for task in TASKS if task.kind == RARE]

SETTINGS = {
    "growing": Setting([*_OURS, *map(Entrant, [*peers.ON_TABLES, *map(Method.named, ("caal", "qbm"))])]),
    "our start": Setting([Entrant(_PEERS[name].replace(start=_AUTO.start)) for name in _ROBUST]),
    "batches of 10": Setting(_FEW, TASKS, _TENS, _TENS),
    "batches of 50": Setting(_FEW, TASKS, _FIFTIES, _FIFTIES),
    "noise": Setting(_FEW, TASKS, _TENS, _TENS, noise=NOISE),
    "known positives": Setting(_OURS[:1], _RARE, [n for n in _EARLY if n > KNOWN], BUDGETS, known=KNOWN),
    "embeddings": Setting([_OURS[0], *map(Entrant, peers.ON_EMBEDDINGS)], _pools(EMBEDDING), runs=5),
    "texts": Setting(
        [_OURS[0], *(_shown(probe, *item) for probe in _PROBES for item in _TEXT_FEATURES.items())],
        _pools(TEXT),
        runs=5,
    ),
    "mixed": Setting(
        [
            _OURS[0],
            _shown(_AUTO, "table alone", features.table_alone),
            _shown(_AUTO, "text alone", features.text_alone),
            *(_shown(_PEERS[name], "both", features.table_and_embedding) for name in _ROBUST),
        ],
        _pools(IDLE, TELLING),
        [n for n in STEPS if n <= 80],
        [n for n in GRID if n <= 80],
    ),
}
