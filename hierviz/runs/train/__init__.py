"""The life of a run: requested, prepared, queued, executed and judged."""
