"""Draws real PyTorch launches from seeds, and compares each bare and under `muster run`.

See docs/internals/testing.md.
"""
