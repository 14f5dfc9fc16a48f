"""Saliency maps of stored runs, of imported maps, and of new answers."""
