"""The front ends of Metal: an expression, and a kernel function."""
