"""Every constant of `auto` that was chosen on data, for all pools.

`make figures PROFILE=extended NOTEBOOKS=auto_constants` moves each up and down on the design tasks. Limits
that only bound time and memory stand beside the code that they bound.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Distances are scaled so that a pool's mean squared distance is 1."""

    # Both models
    neighbours: int = 10  # that stand for a row's surroundings
    selectivity: float = 1.2  # how strongly the regressions with less leave-one-out error are preferred

    # The model for tables
    rank_share: float = 0.4  # of a feature's rank, beside its z-score
    relevance_power: float = 1.1  # how strongly the features that separate the classes are preferred
    prior_rows: float = 5.0  # with the pool's spread, which steady a feature's spread within the classes
    few_labels: float = 80.0  # beyond so many, a feature that separates nothing weighs ever less
    axes_prior: float = 1.0  # what the regressions on the principal axes weigh before any label
    kernel_scale: float = 1.2  # multiplies squared distances
    table_noise: float = 0.03  # of the closer of two regressions; the other has ten times as much
    ridge_weight: float = 2.3  # of the regressions' outputs in the logits
    forest_weight: float = 0.54  # of the log of the trees' votes
    vote_floor: float = 0.03  # added to the votes before that
    features_tried: float = 1.5  # at a tree's node, times the square root of their number

    # The model for embeddings and text
    shrinkage: float = 0.2  # of the covariance of the steps between neighbours, towards a sphere
    diffusion: float = 4.0  # what a row takes from its neighbours, over what it keeps
    diffusion_steps: int = 3
    whitened_share: float = 0.5  # of the whitened view in the kernel, beside the smoothed one
    embedding_noise: float = 0.1  # as for tables
    embedding_weight: float = 8.0  # of the regressions' outputs in the logits
    topic_weight: float = 0.7  # of a text's topics, beside its embedding
    word_share: float = 0.12  # of the kernel on words, in the mixture that is trusted at first

    # A table beside an embedding or text
    side_share: float = 0.15  # of the embedding in distances, until there is a model
    lone_penalty: float = 4.0  # on the table's weight, times the share of labels alone in their class

    # Calibration: the priors of the sigmoid
    slope_spread: float = 0.4
    intercept_spread: float = 0.4
    margin: float = 2.0  # by which a class trails the best, beyond which the far slope holds
    far_slope: float = 1.3
    far_spread: float = 0.1

    # Queries: a row's worth is the sum of the log of its distance from the labels and these terms
    gap_floor: float = 0.015  # added to a squared distance before its log
    covered_first: int = 2  # rows before the search for a second class begins
    outlier_weight: float = 0.35  # of its outlier score, while all labels agree
    doubt_weight: float = 1.8  # of the log of its doubt
    doubt_sharpness: float = 1.8  # multiplies the logits that doubt is measured on
    rare_lean: float = 0.6  # moves the doubt into a class, by the log of how few labels it has
    typicality_weight: float = 1.3  # of the log of how well it covers other doubtful rows
    search_every: int = 25  # labels between searches for a further class
    lone_share: float = 0.3  # the pool is covered while more of the labels are the only one of their class


CONSTANTS = Constants()
