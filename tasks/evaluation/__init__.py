"""Splits, the shuffled null, test cohorts and comparisons, for `validate` and `search` alike."""
