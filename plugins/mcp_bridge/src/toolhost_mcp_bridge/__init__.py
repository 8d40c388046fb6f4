"""MCP both ways for toolhost: serve its tools, and mount other servers."""
