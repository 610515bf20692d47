"""Runs whole blocks: warps that share memory, wait at barriers and exchange values."""
