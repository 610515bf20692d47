"""Audits row kernels: families of rows, a search among them, and the smallest row that fails."""
