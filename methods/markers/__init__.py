"""Tests of every feature against the outcome."""
