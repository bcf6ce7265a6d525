"""Compiled kernels: all pointer and SIMD code. `methods/jit.py` has the rules."""
