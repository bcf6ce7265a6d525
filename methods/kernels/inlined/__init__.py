"""Code that is compiled into the kernels of other files. An edit here compiles them all again."""
