"""The words and figures that every format of report shares."""
