"""Where hooks and tools run, under a deadline and with their services: on threads, and in tasks."""
