"""Classifiers by name. `options` and `registry` are light; `fitting` does the work."""
