"""The command line and the Python API: both build the same job spec."""
