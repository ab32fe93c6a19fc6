"""What a course holds: katas, stubs, known mistakes and progress. Runs nothing."""
