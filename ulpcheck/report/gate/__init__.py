"""Puts the gate's changes into sentences and commands."""
