"""Flower, with a page for the store's jobs."""
