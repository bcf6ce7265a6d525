"""Affymetrix expression arrays: CEL and CDF files, and RMA."""
