"""Real training jobs with one fault planted in each, to see whether Muster names it. See docs/internals/testing.md."""
