"""With this folder on PYTHONPATH, a process cannot start its numerics."""

raise ImportError("libLLVM.so: cannot open shared object file")
