"""Finds the functions in a project's files, and audits each against its own formula."""
