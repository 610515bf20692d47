"""Real-number expressions: the table of functions, and their readers."""
