"""What every other part builds on: errors, text and limits."""
