"""Datasets as they are distributed, read into one form."""
