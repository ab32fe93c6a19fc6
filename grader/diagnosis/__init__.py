"""From a failed comparison to findings. Nothing here changes a score."""
