"""The inputs that a kernel singles out: thresholds, related arguments and round numbers.

Chance never finds them. They are tried beside the fixed sample, and change none of its counts.
"""
