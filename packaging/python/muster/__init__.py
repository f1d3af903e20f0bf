"""Muster is a command, not a library: put ``muster run --`` before yours. Importing this changes nothing."""
