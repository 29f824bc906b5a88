"""Vectors from pretrained text and image encoders. Only `networks` imports PyTorch."""
