"""Each module reads one thing about this process, and changes nothing."""
