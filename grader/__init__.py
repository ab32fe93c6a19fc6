"""The `kata` command. docs/architecture.md follows an answer through these packages."""
