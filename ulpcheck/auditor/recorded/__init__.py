"""Writes inputs for another runtime, and audits the outputs that it recorded."""
