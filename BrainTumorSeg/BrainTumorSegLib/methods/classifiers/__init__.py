"""Classifiers, their fitting, and the file that holds them."""
