"""Setting up and packaging. This file keeps any installed `scripts` package from hiding these."""
