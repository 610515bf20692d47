"""Finds code that computes a kernel's formula more accurately, and proves it by an audit."""
