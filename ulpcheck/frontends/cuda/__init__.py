"""The front ends of CUDA C++: an expression, and a __global__ function."""
