"""Lasso and elastic-net paths for classes, times to an event and measured values."""
