"""Answer keys, comparison, stand-ins and scores."""
