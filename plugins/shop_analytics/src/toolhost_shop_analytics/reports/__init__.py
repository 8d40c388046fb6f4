"""The queries behind each answer. SQL filters and adds; `domain` multiplies."""
