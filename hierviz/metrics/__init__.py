"""Numbers from predictions and a tree: metrics, intervals, confusions and comparisons."""
