"""Downloads, against a hub of our own on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from orgtrl.system import hub
from orgtrl.system.errors import OrgtrlError

COMMIT, NAME = "c" * 40, "someone/model"
TEACHER = (*hub.MODEL, hub.TOKENIZER)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.partition("?")[0].rpartition("/")[2]
        is_file = "/resolve/" in self.path
        if server.busy:
            server.busy -= 1
            self.reply(429, b"", {"Retry-After": "7"})
        elif server.gated and (is_file or name == "auth-check"):
            self.reply(403, b"", {"X-Error-Code": "GatedRepo"})
        elif is_file:
            content = server.files[name]
            self.reply(200, content, {"ETag": hashlib.sha1(content).hexdigest()})
        else:
            siblings = [{"rfilename": file} for file in server.files]
            about = {"id": NAME, "sha": COMMIT, "siblings": siblings, "gated": server.gated}
            self.reply(200, json.dumps(about).encode(), {})

    do_HEAD = do_GET

    def reply(self, status, content, headers):
        self.send_response(status)
        for header in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.busy, server.gated = 0, False
    server.files = dict.fromkeys(("config.json", "model.safetensors", "vocab.txt", "x.bin"), b"{}")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.shutdown()


def fetched():
    return {file.name for file in hub.fetch(NAME, "teacher.model", TEACHER).path.iterdir()}


@pytest.mark.parametrize("cached", [["config.json", "model.safetensors"], ["model.safetensors"]])
def test_what_another_library_cached_in_part_is_completed(server, cached):
    from huggingface_hub import hf_hub_download

    for name in cached:
        hf_hub_download(NAME, name)
    assert fetched() == {"config.json", "model.safetensors", "vocab.txt"}
    server.busy = 99  # a whole one needs no hub
    assert fetched() and server.busy == 99


def test_a_folder_that_lacks_a_part_is_refused(models, tmp_path):
    folder = shutil.copytree(models / "bert", tmp_path / "bert")
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").unlink(missing_ok=True)
    with pytest.raises(OrgtrlError, match=r"teacher\.model: .*bert lacks tokenizer\.json"):
        hub.fetch(str(folder), "teacher.model", TEACHER)


def test_weights_in_shards_are_all_fetched(server):
    shards = {f"w{n}": f"model-0000{n}-of-00002.safetensors" for n in (1, 2)}
    del server.files["model.safetensors"]
    server.files |= dict.fromkeys(shards.values(), b"1")
    server.files["model.safetensors.index.json"] = json.dumps({"weight_map": shards}).encode()
    assert fetched() >= set(shards.values())


def test_a_busy_hub_is_asked_again_when_it_says(server, monkeypatch):
    monkeypatch.setattr(hub.time, "sleep", (waits := []).append)
    server.busy = 2
    assert "vocab.txt" in fetched() and waits == [7, 7]


def test_errors_keep_their_cause(server):
    server.gated = "manual"
    with pytest.raises(OrgtrlError, match=r"is gated: accept its terms at .*someone/model"):
        hub.check(NAME, "teacher.model")
    server.gated = False
    del server.files["model.safetensors"]
    with pytest.raises(OrgtrlError, match=r"has no model\.safetensors.*no pickled weights"):
        hub.check(NAME, "teacher.model")
