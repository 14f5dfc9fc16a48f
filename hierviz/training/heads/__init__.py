"""Heads: one linear layer on fixed features, fitted at once. No torch.

A head is a function that yields a `LinearHead` for each setting to try, and `choose_head` picks
one. To add a head, write that function in a new file here and give it a line in `METHODS`.
"""
