"""Python callables as kernels."""
