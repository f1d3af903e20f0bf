"""A looping job and its test keep step through files in the working folder, which no fault of the store touches."""

import os
import pathlib


def told_to_stop():
    return pathlib.Path("stop").exists()


def report_progress(name, began):
    """Says that work which began at this time, on the monotonic clock, has been done."""
    draft = pathlib.Path(f"{name}.draft")
    draft.write_text(str(began))
    os.replace(draft, f"{name}.progress")
