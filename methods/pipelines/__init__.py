"""Preprocessing, a selector and a model, fitted on training samples as one."""
