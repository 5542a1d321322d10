"""Choosing the number of clusters: one sweep of fits, and the scores that rank them."""
