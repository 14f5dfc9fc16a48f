"""Models that were trained outside hierviz, run over some data to be reviewed.

`classifier.py` takes a timm or transformers model by name, and `own_model.py` a PyTorch module.
"""
