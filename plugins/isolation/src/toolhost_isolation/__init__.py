"""Worker processes for toolhost's isolated tools."""
