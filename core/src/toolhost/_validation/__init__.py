"""Judging arguments: parse within limits, repair, validate, and explain a refusal."""
