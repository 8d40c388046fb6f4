"""Fitting a tool's JSON Schema to the part of the standard that a provider takes."""
