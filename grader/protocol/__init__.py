"""What passes between the judge and a worker. Nothing here needs torch."""
