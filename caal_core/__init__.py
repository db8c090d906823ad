"""Active learning when labels are few and classes uneven."""

from caal_core.learner import ActiveLearner
from caal_core.method import Method

__all__ = ["ActiveLearner", "Method"]
