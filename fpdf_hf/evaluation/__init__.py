"""Measuring accuracy and speed, end to end."""
