import copy
import functools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.cli import main
from pytest_evalbench.datasets import store
from tests.support import data, published

NAME = "eq-bench/eq_bench_v2_questions_171.json"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a folder as EVALBENCH_DATA_URL, and returns the list of paths asked for."""
    asked, servers = [], []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    def serve(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        monkeypatch.setenv(
            "EVALBENCH_DATA_URL", f"http://me:hunter2@127.0.0.1:{server.server_port}"
        )
        return asked

    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """A folder whose EQ-Bench file the manifest takes for the official one."""
    path = data.write_lines(tmp_path / "served" / NAME, [data.question(1)])
    manifest = copy.deepcopy(store.manifest())
    manifest["official"][NAME]["sha256"] = store.file_hash(path)
    monkeypatch.setattr(store, "manifest", lambda: manifest)
    return tmp_path / "served"


def test_a_file_is_downloaded_once_and_again_if_it_is_damaged(evaluate, mirror, pinned, tmp_path):
    asked = mirror(pinned)
    assert evaluate("eq_bench", data="official").passed
    assert evaluate("eq_bench", data="official").passed
    assert asked == [f"/{NAME}"]
    (tmp_path / "cache" / NAME).write_text("damaged")
    assert evaluate("eq_bench", data="official").passed
    assert len(asked) == 2


@pytest.mark.parametrize(("content", "cause"), [(None, "HTTP 404"), ("{}", "pinned SHA-256")])
def test_a_failed_download_names_the_address_and_the_ways_out(
    evaluate, endpoint, mirror, tmp_path, content, cause
):
    if content:
        data.write_lines(tmp_path / NAME, [content])
    mirror(tmp_path)
    with pytest.raises(UsageError) as raised:
        evaluate("eq_bench", data="official")
    for part in ("http://127.0.0.1:", NAME, cause, "=FOLDER", "EVALBENCH_DATA_URL", "=starter"):
        assert part in str(raised.value)
    assert "hunter2" not in str(raised.value)
    assert not endpoint.calls
    assert not (tmp_path / "cache" / NAME).exists()


def test_fetch_makes_a_folder_for_eval_data(evaluate, mirror, pinned):
    mirror(pinned)
    assert main(["fetch", "offline", "--datasets=eq-bench"]) == 0
    assert evaluate("eq_bench", data="offline").passed


@published.needed
def test_the_manifest_pins_the_official_files(mirror, here):
    asked = mirror(published.OFFICIAL)
    assert main(["fetch"]) == 0
    assert sorted(asked) == sorted(f"/{name}" for name in store.manifest()["official"])


@published.needed
def test_fetch_fails_if_any_download_does(mirror, here):
    shutil.copytree(published.OFFICIAL, here / "old", ignore=shutil.ignore_patterns("gsm8k"))
    mirror(here / "old")
    assert main(["fetch"]) == 4
    assert main(["fetch", "--datasets=eq_bench,mmlu_pro"]) == 0


def test_a_download_can_be_read_by_a_web_server(mirror, pinned, here):
    mirror(pinned)
    umask = os.umask(0o022)
    try:
        main(["fetch", "offline", "--datasets=eq-bench"])
    finally:
        os.umask(umask)
    assert (here / "offline" / NAME).stat().st_mode & 0o777 == 0o644
