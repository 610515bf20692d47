"""Checks on a kernel other than its accuracy."""
