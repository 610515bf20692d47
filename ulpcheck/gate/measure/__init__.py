"""Runs today's code on the inputs that a baseline's figures are of."""
