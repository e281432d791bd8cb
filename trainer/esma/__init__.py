"""Evolution strategies for metacognitive alignment (Park et al., arXiv:2602.02605)."""
