"""Board descriptions, examples and icons."""
