"""Which features go with the outcome, by permutation test."""
