"""A formula's value: on the host, on the device, and in ball arithmetic."""
