"""Reads a kernel's formula from the PTX of its debug build, by running one thread on symbols."""
