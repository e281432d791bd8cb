"""What verdicts cost under load, beside stock vLLM."""
