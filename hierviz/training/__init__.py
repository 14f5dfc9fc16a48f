"""Stage plans, losses and the one training loop."""
