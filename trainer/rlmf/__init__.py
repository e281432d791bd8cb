"""Reinforcement learning with metacognitive feedback (Liu et al., arXiv:2606.32032)."""
