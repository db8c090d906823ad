"""`ActiveLearner`, and what it joins: the answers so far, aims, the working set, prediction and doubts."""
