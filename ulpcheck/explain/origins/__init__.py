"""Finds the step of a kernel at which an error is born, and its cause."""
