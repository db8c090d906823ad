"""Every constant of `auto` that was chosen on data. `notebooks/auto_constants.ipynb` fits them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """One value of each for all data. Distances are scaled so that a pool's mean squared distance is 1."""

    # The model's logits
    ridge_weight: float = 2.3  # of the kernel ridge regressions' outputs
    forest_weight: float = 0.54  # of the log of the trees' votes
    confidence_growth: float = 0.2  # both weights grow with the number of labels, to this power
    vote_floor: float = 0.03  # added to the votes before that
    features_tried: float = 1.5  # at a tree's node, times the square root of their number

    # Kernel ridge regression
    kernel_scale: float = 1.2  # multiplies squared distances
    low_noise: float = 0.03
    high_noise: float = 0.3
    class_balance: float = 0.75  # a label's noise grows with the size of its class, to this power
    selectivity: float = 1.2  # how strongly the regressions with less leave-one-out error are preferred
    relevance_power: float = 0.9  # how strongly the features that separate the classes are preferred
    relevance_growth: float = 0.4  # what that power gains with the log of the number of labels
    relevance_per_class: float = 0.9  # and with the log of the number of classes

    # Calibration: the spreads of the priors, which are centred on the logits as they stand
    slope_spread: float = 0.3
    intercept_spread: float = 0.4

    # Queries: a row's worth is the sum of the log of its distance from the labels and these terms
    doubt_weight: float = 1.8  # of the log of its doubt
    doubt_growth: float = 0.4  # that weight grows with the number of labels, to this power
    doubt_sharpness: float = 1.4  # multiplies the logits that doubt is measured on
    rare_lean: float = 0.6  # moves the doubt into a class, by the log of how few labels it has
    disagreement_weight: float = 0.9  # of the log of the members' disagreement
    disagreement_floor: float = 0.05  # added to that disagreement
    rarity_weight: float = 0.5  # of the log of its chance to be of a class with few labels
    outlier_penalty: float = 0.3  # of its outlier score
    typicality_weight: float = 0.5  # of the log of how well it covers other doubtful rows
    typicality_growth: float = 0.4  # that weight grows with the number of classes, to this power
    gap_floor: float = 0.015  # added to the squared distance from the labels

    # The search for classes
    search_outliers: float = 0.35  # the weight of the outlier scores while all labels agree
    search_clusters: float = 1.0  # and of the log of how closely the neighbours lie, at every fifth label
    search_every: int = 25  # labels between later searches, the first of which comes at half that
    cover_first: int = 6  # labels before the model is asked


CONSTANTS = Constants()
TYPICAL_LABELS = 40  # the number at which a constant that grows with the labels has its stated value
