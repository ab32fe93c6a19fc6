"""Starting, timing and ending workers, from the judge's side."""
