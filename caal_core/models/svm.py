from sklearn.svm import SVC

from caal_core.models.classifier import Classifier

PAPER_SVM = Classifier(SVC(gamma="auto"))
FAIR_SVM = Classifier(SVC(class_weight="balanced"))
