"""The estimators: the answer, from what was heard."""
