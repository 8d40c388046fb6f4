"""JSON Schemas: reading them, making them from Python types, and putting them into words."""
