"""Lint for toolhost's tools, and a scaffold for new plugins."""
