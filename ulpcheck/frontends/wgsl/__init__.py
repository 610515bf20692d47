"""The front ends of WGSL: an expression, and a compute entry."""
