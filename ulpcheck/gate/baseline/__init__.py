"""What a baseline holds, its text, and its file."""
