"""After the decision: telling programs and people what became of a request."""
