"""The background process that keeps torch loaded between runs of `kata test`."""
