"""Which features differ between classes, by permutation test."""
