"""``python -m muster``, for when the folder of pip's commands is not on the PATH."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    for prefix in Path(__file__).parents:
        if (prefix / "libexec/muster/muster.jar").is_file():
            # Python ignores these, and a job's command would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            launcher = str(prefix / "bin/muster")
            os.execv(launcher, [launcher, *sys.argv[1:]])
    sys.exit(f"muster: there is no libexec/muster above {__file__}. Install the wheel again.")


if __name__ == "__main__":
    main()
