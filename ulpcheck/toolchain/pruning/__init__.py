"""Builds only what a kernel reaches, from files that do not compile as a whole."""
