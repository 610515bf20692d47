"""Files of inputs, and of the outputs that another runtime recorded."""
