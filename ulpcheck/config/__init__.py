"""Turns TOML, options and specs into kernels."""
