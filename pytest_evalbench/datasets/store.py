"""Where the benchmarks' files come from: a download, the starter set or the user's folder."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.settings.access import public_url

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it at the top.
BUNDLED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
STARTER = BUNDLED / "starter"
_READ_AND_WRITE_BITS = 0o666
_DOWNLOAD_ALTERNATIVES = (
    "Use --eval-data=FOLDER (made by `evalbench fetch` on a machine with a network), "
    "a mirror in EVALBENCH_DATA_URL, or --eval-data=starter"
)


@cache
def manifest() -> dict[str, Any]:
    """Returns the list of official files, with their addresses, hashes and starter versions."""
    content: dict[str, Any] = json.loads((BUNDLED / "manifest.json").read_text(encoding="utf-8"))
    return content


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DataStore:
    """Gives the official files, from wherever `--eval-data` says they are."""

    def __init__(self, source: str | Path) -> None:
        self._source = source

    def files(self, names: Iterable[str]) -> list[Path]:
        """Returns these files, each once. One file of the starter set can stand for several."""
        return list(dict.fromkeys(map(self.file, names)))

    def file(self, name: str) -> Path:
        """Returns the path of the file that has this name in the manifest."""
        if self._source == "official":
            import platformdirs

            return download(name, platformdirs.user_cache_path("pytest-evalbench"))
        if self._source == "starter":
            starter_files = manifest()["starter"]
            if name not in starter_files:
                raise UsageError(f"--eval-data: the starter set has nothing in place of {name}")
            return STARTER / str(starter_files[name])
        path = Path(self._source) / name
        if not path.is_file():
            raise UsageError(
                f"--eval-data: {path} is missing; expected official, starter, "
                "or a folder made by `evalbench fetch`"
            )
        return path


def download(name: str, folder: Path) -> Path:
    """Fetches an official file into `folder`, unless it is there with the right hash."""
    entry = manifest()["official"][name]
    path = folder / name
    if path.is_file() and file_hash(path) == entry["sha256"]:
        return path
    import pooch

    mirror = os.environ.get("EVALBENCH_DATA_URL", "").strip().rstrip("/")
    url = f"{mirror}/{name}" if mirror else entry["url"]
    pooch.get_logger().setLevel(logging.WARNING)  # it would print a mirror's password
    try:
        pooch.retrieve(url, f"sha256:{entry['sha256']}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        failure = f"could not download {public_url(url)}: {_describe_failure(error, path)}"
        raise UsageError(f"{failure}. {_DOWNLOAD_ALTERNATIVES}") from None
    # It came by way of a private temporary file. A new folder's mode shows what the umask allows.
    folder_mode = path.parent.stat().st_mode
    path.chmod(folder_mode & _READ_AND_WRITE_BITS)
    return path


def _describe_failure(error: Exception, path: Path) -> str:
    """Returns why a download failed.

    It never quotes the error, because the libraries' messages repeat the address with its password.
    """
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code}"
    if "SHA256" in str(error):
        return "the file does not have its pinned SHA-256 hash"
    if isinstance(error, ValueError):
        return "not a valid HTTP address"
    if "certificate" in str(error).lower():
        return "its certificate cannot be checked; see REQUESTS_CA_BUNDLE"
    if type(error).__module__ == "builtins":  # network errors have the classes of `requests`
        return f"cannot write to {path.parent}"
    return f"no connection ({type(error).__name__})"
