"""The numerics: estimators in front of compiled kernels. No I/O."""
