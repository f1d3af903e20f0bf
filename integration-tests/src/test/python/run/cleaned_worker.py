"""A launcher's worker whose first attempt fails. With CLEAN set, it first removes the hook's folder."""

import os
import pathlib
import runpy
import shutil

if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    if "CLEAN" in os.environ:
        folder = pathlib.Path(os.environ["PYTHONPATH"].split(os.pathsep)[0])
        assert pathlib.Path(os.environ["CLEAN"]) in folder.parents, f"{folder} is not the test's own"
        shutil.rmtree(folder)
        os.write(1, b"cleaned\n")
    os._exit(1)
runpy.run_path(os.path.join(os.path.dirname(__file__), "summing_worker.py"))
