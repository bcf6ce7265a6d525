"""The genetic search for panels: operators, islands and fitness functions."""
