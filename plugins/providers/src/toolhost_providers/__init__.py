"""Each model provider's tool format, for toolhost."""
