import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from tfgnn_agg import InputError
from tfgnn_agg.data import catalog, downloads, load

GRAPHS = "5\n" + "".join(f"2 {number % 2}\n0 1 1\n1 1 0\n" for number in range(5))


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


ARCHIVE = zipped({"dataset/PTC/PTC.txt": GRAPHS})


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200 if self.server.content else 404)
        self.send_header("Content-Length", len(self.server.content) + self.server.withheld)
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves the data set "ptc" on the loopback interface."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.withheld, server.requests = ARCHIVE, 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}/dataset.zip"
        file = catalog.File("gin/PTC/PTC.txt", server.url, "PTC.txt")
        monkeypatch.setitem(catalog.PUBLIC, "ptc", catalog.PublicSet("gin", (file,), "a test"))
        monkeypatch.delenv("TFGNN_AGG_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_checked_and_made_once(server, monkeypatch):
    monkeypatch.setitem(downloads.CHECKSUMS, server.url, hashlib.sha256(ARCHIVE).hexdigest())
    assert load("ptc").labels.tolist() == load("ptc").labels.tolist() == [0, 1, 0, 1, 0]
    assert server.requests == 1
    assert [path.name for path in downloads.cache_folder().rglob("*")] == ["gin", "PTC", "PTC.txt"]


def test_local_files_come_first_and_nothing_is_written(server, monkeypatch, tmp_path):
    (tmp_path / "gin/PTC").mkdir(parents=True)
    (tmp_path / "gin/PTC/PTC.txt").write_text(GRAPHS)
    monkeypatch.setenv("TFGNN_AGG_DATA", str(tmp_path))
    assert load("ptc").num_graphs == 5
    assert (server.requests, len(list(tmp_path.rglob("*")))) == (0, 3)


@pytest.mark.parametrize(
    ("content", "withheld", "checksum", "message"),
    [
        (ARCHIVE[:-30], 30, None, "Could not download"),
        (ARCHIVE[:-30], 0, None, "cut short"),
        (ARCHIVE, 0, "0" * 64, "wrong checksum"),
        (b"", 0, None, "Could not download .* TFGNN_AGG_DATA"),
        (zipped({"PTC.txt": GRAPHS, "../outside.txt": ""}), 0, None, "outside its folder"),
        (zipped({"README": ""}), 0, None, "no member PTC.txt"),
        (zipped({"PTC.txt": GRAPHS[:-6]}), 0, None, "ends in the middle of graph 5"),
    ],
    ids=["dropped", "truncated", "changed", "absent", "escaping", "other members", "unreadable"],
)
def test_a_bad_download_is_refused_and_nothing_is_cached(server, monkeypatch, content, withheld, checksum, message):
    server.content, server.withheld = content, withheld
    if checksum:
        monkeypatch.setitem(downloads.CHECKSUMS, server.url, checksum)
    with pytest.raises(InputError, match=message):
        load("ptc")
    assert not list(downloads.cache_folder().iterdir())


def test_each_checksum_belongs_to_a_file_of_the_catalog():
    assert set(downloads.CHECKSUMS) <= {file.url for entry in catalog.PUBLIC.values() for file in entry.files}
