"""Builds the archive and the wheel. It uses only the standard library, so that a build needs no package index."""
