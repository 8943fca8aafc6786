"""Runs the cells of one context on IPython."""
