"""Each look-up of entry points reads a file of every installed package. The tests make some thousands."""

import importlib.metadata
import sys


def install():
    """Read them once. They are still read anew while a test has put packages of its own on the path."""
    read, usual_path = importlib.metadata.entry_points, set(sys.path)
    known = read()

    def entry_points(**query):
        added = [folder for folder in sys.path if folder not in usual_path]
        if not query or list(importlib.metadata.distributions(path=added)):
            return read(**query)
        return known.select(**query)

    importlib.metadata.entry_points = entry_points
