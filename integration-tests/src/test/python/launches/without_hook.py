"""Becomes the command on its command line. Forked under an agent, it starts a `python -I` there."""

import os
import sys

os.execv(sys.argv[1], sys.argv[1:])
