"""What serves this repository alone: the runner, the reproduction and the benchmarks."""

from caal_core.sources import track

track(__name__, __path__[0])  # so that runs of the parts that are written here are cached
