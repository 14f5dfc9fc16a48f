"""Someone else's timm or transformers classifier, run over the data and kept as a run."""
