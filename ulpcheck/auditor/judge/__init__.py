"""Judges results against a reference and a budget, on the host and on a device."""
