"""Reads PTX, and holds every pass over it."""
