"""Tools for a person with a pool to label. Each takes an `ActiveLearner`."""

from caal_core.labelling.agreement import agreement
from caal_core.labelling.audit import audit_report, draw_audit, pending_audit
from caal_core.labelling.batches import read_batch, withdraw_batch, write_batch
from caal_core.labelling.prisma import prisma
from caal_core.labelling.recall import recall_estimate
from caal_core.labelling.results import export
from caal_core.labelling.stopping import StoppingHint
from caal_core.labelling.widget import Labeller

__all__ = [
    "Labeller",
    "StoppingHint",
    "agreement",
    "audit_report",
    "draw_audit",
    "export",
    "pending_audit",
    "prisma",
    "read_batch",
    "recall_estimate",
    "withdraw_batch",
    "write_batch",
]
