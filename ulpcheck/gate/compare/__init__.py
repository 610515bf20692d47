"""Compares a measurement with a baseline. Nothing here runs a kernel or writes a sentence."""
