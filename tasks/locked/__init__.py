"""Locked models: their file, how one is made, and how it scores new samples."""
