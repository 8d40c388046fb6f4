"""An agent loop and evals for toolhost: ask and eval."""
