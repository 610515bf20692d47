"""Reads C++ and its dialects as tokens: preprocessing, declarations, and what code reaches."""
