"""Turns what the user names as Muster into a command."""

import os
import shlex
import shutil
import subprocess

QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmn8m", "-Xlog:disable", "-Dmuster.warmUpRounds=0")


def muster_command(given, scratch):
    """A jar is copied, so that a build can go on meanwhile, and gets a class archive, which halves each start."""
    if not given.endswith(".jar"):
        program, *arguments = shlex.split(given)
        if shutil.which(program) is None:
            raise FileNotFoundError(f"cannot run {program}")
        return [os.path.abspath(shutil.which(program)), *arguments]
    java = [os.path.join(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java", *QUICK_JVM]
    jar, archive = shutil.copy(given, scratch), f"{scratch}/classes.jsa"
    recording = ["-Dmuster.recordsClasses=true", f"-XX:ArchiveClassesAtExit={archive}"]
    subprocess.run([*java, *recording, "-jar", jar, "run", "--history-dir=off", "--", "true"], capture_output=True)
    return [*java, f"-XX:SharedArchiveFile={archive}", "-jar", jar]
