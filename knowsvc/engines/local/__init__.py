"""The local engine: transformers models, batched continuously."""
