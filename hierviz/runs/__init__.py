"""From settings to a finished run: joins data, training and the workspace."""
