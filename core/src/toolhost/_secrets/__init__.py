"""Finding secrets, and masking them in the log and in error texts."""
