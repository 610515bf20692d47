"""`check`: measure today's code, compare it with a baseline, and return typed changes.

baseline/ is what is stored, measure/ runs the kernels, and compare/ decides without running
anything. report/gate/ puts the changes into sentences.
"""
