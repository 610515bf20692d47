"""Takes a set of inputs through a kernel and a judge."""
