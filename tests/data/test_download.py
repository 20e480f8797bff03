"""Downloads, from a server on loopback."""

import hashlib
import http.server
import threading

import pytest

from stanmake import locations
from stanmake.data.download import cached_copy
from stanmake.data.source import load_table
from stanmake.errors import UserError
from stanmake.study.schema import Data
from stanmake.study.yaml_file import Located
from support import line_data

BODY = line_data().to_csv(index=False).encode()
SIGN_IN = b"<!DOCTYPE html>\n<html>\n<p>Sign in, please</p>\n<p>Name, word</p>\n</html>"
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(locations, "CACHE", tmp_path / "cache")
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer = made.answers.pop(0)
            body = answer if isinstance(answer, bytes) else b"" if answer == 202 else BODY
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if answer == "half" else body)

        def log_message(self, *arguments):
            pass

    made = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    made.url = f"http://127.0.0.1:{made.server_port}/my%20table.csv?download=1"
    threading.Thread(target=made.serve_forever, args=(0.01,)).start()
    yield made
    made.shutdown()
    made.server_close()


def test_retries_then_caches(project, server):
    server.answers = [503, "half", "whole"]
    project.study("y ~ x", data={"url": server.url, "sha256": SHA256.upper()})
    for _ in range(2):
        study = project.build()
        assert (len(study.table), study.table.name, study.provenance.sha256) == (
            60,
            "my table.csv",
            SHA256,
        )


@pytest.mark.parametrize(
    ("answer", "sha256", "words"),
    [
        ("whole", "a" * 64, f"has the checksum {SHA256}"),
        ("half", None, "the connection failed"),
        (404, None, "answered 404"),
        (202, None, "answered 202"),
        (b"", None, "is empty"),
        (SIGN_IN, None, "is a web page"),
        (b'{"error": "no token",\n"code": 4}', None, "is JSON"),
        (b"Too many requests\nTry again later\nThank you\n", None, "not a table"),
    ],
)
def test_a_bad_download_gets_one_sentence_and_leaves_no_file(
    project, server, answer, sha256, words
):
    server.answers = [answer] * 3
    message = project.study("y ~ x", data={"url": server.url, "sha256": sha256}).mistake()
    assert words in message and "\n" not in message
    assert not [path for path in locations.CACHE.rglob("*") if path.is_file()]


def rows(server, refresh=False):
    return len(load_table(Data(url=server.url), Located("here"), refresh)[0])


def test_refresh_downloads_again_but_a_bad_answer_leaves_the_good_copy(server):
    server.answers = ["whole", SIGN_IN, b"x,y\n1,2\n3,4\n"]
    assert rows(server) == 60
    with pytest.raises(UserError, match="web page"):
        rows(server, refresh=True)
    assert [rows(server), rows(server, refresh=True), rows(server)] == [60, 2, 2]


@pytest.mark.parametrize("damage", [SIGN_IN, b"".join(BODY.splitlines(keepends=True)[:9])])
def test_a_damaged_copy_is_replaced(server, damage):
    server.answers = ["whole"] * 2
    rows(server)
    cached_copy(server.url, None).write_bytes(damage)
    assert rows(server) == 60
