"""The errors and records that every layer shares."""
