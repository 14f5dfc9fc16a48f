"""Pretrained image models from timm and transformers, and their features.

Finding a model and reading its cached features need no torch.
"""
