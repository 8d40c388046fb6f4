"""Plugins: which a host has, loading each, and what is wrong with them."""
