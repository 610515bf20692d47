"""The sets of inputs that an audit tries."""
