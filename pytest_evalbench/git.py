"""Asks git about a folder. Where there is no git or no repository, the answer is `None`."""

import subprocess
from pathlib import Path


def commit_of(folder: Path) -> str | None:
    """Returns the git commit that is checked out in a folder, if there is one."""
    return _git(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def day_committed(path: Path) -> str | None:
    """Returns the day of a file's last commit, unless the file has changed since."""
    if _git(path.parent, "status", "--porcelain", "--", path.name):
        return None
    return _git(path.parent, "log", "-1", "--format=%cs", "--", path.name)


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=10)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return process.stdout.strip() or None
