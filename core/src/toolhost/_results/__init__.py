"""What a call gives back, and how a value of a tool's becomes JSON."""
