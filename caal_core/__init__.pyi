from .caal.augmentation import ClassAugmenter as ClassAugmenter
from .caal.spo import SPO as SPO
from .data.datasets import load_dataset as load_dataset
from .data.tables.reading import read_table as read_table
from .learner.active_learner import ActiveLearner as ActiveLearner
from .methods import Method as Method
from .models.svm import SVM as SVM
from .study.sweep import sweep as sweep
