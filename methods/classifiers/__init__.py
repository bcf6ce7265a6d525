"""The models: classifiers, and the Cox and linear models."""
