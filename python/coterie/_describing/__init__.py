"""Saying what clusters are, and which earlier cluster each one continues."""
