"""Building the shipped models from the corpus or from your own folders."""
