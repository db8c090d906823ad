"""The numbers that the CAAL paper prints in its Tables 1 to 3 and its text."""

import io

import pandas as pd

LEVELS = (0.70, 0.75, 0.80, 0.85)  # shares of Max GMean
METHODS = ("caal", "paper-entropy", "paper-random", "entropy+spo", "random+spo")
SECONDS_ON_CMC = {"caal": 19.94, "tsvm": 11206.3}  # for one run of 250 cycles
FIGURE_2_DROP = 14  # points of accuracy, from 80% to 66%

_SETS = """
dataset  positives negatives features max_gmean
steel     673 1268  27 0.675
rwine     681  918  11 0.734
cmc       629  844   9 0.634
gcredit   300  700  24 0.717
imseg     330 1980  18 0.975
bcancer   212  357  30 0.961
pima      268  500   8 0.741
wave     1696 3304  21 0.911
digits   1144 9848  21 0.986
sleaf      75 1050 128 0.900
"""

# The cycles needed to reach each of the LEVELS, four columns for each of the METHODS. NA is never.
_CYCLES = """
steel     5  5 13 39   201 247 312  NA   185 201 312  NA    90 128 177 252   61 74 89 133
rwine    12 20 51 79   103 103 113 138    88 110 111 119   110 112 145 161   88 92 97 107
cmc       5  5  9 36   155 168 201 221   134 139 185 276    27  43  59  78   21 42 67  84
gcredit   7 14 39 76   198 228 257 447   199 250 309 452    57  74  90 125   27 34 43  49
imseg     5  5  6  9    58  77  99 119    26  32  33  42    44  54  67  79   31 35 39  61
bcancer   5  5  5  5    23  26  26  40    20  20  21  22    45  46  57  57   18 18 19  22
pima      5  6  7  9    41  42  58  58    59  77  84  87    75  77 100 115   43 48 53  57
wave     10 12 13 17    32  40  41  54    29  49  51  88    56  56  57  77   19 19 20  22
digits    5  5  5  5    51  52  57  58    19  22  67  75    16  22  24  34    8  8  8   9
sleaf     5  6  7 11   255 472  NA  NA    NA  NA  NA  NA    57  57  66  72   56 57 59  67
"""

SETS = pd.read_csv(io.StringIO(_SETS), sep=r"\s+", index_col="dataset")
CYCLES = pd.DataFrame(
    pd.read_csv(io.StringIO(_CYCLES), sep=r"\s+", header=None, index_col=0)
    .to_numpy()
    .reshape(-1, len(LEVELS)),
    pd.MultiIndex.from_product([SETS.index, METHODS], names=["dataset", "method"]),
    LEVELS,
).astype("Int64")
