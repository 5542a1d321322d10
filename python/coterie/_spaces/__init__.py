"""Rows bound to a metric, in the form that the core measures."""
