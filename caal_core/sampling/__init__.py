"""Parts that add rows to a training set."""
