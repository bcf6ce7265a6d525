"""Splits and permutations that respect groups and batches."""
