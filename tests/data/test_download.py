"""tonic and torchvision fetch small stand-ins for their datasets from a server on loopback."""

import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import makers
import pytest
import tonic
import torchvision
from makers import TINY

from event_transfer import InputError, load_pairs


@pytest.fixture
def server(tmp_path, monkeypatch):
    served, requests = tmp_path / "served", []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    def md5(name):
        return hashlib.md5((served / name).read_bytes()).hexdigest()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as httpd:
        url, recordings = (
            f"http://127.0.0.1:{httpd.server_port}/",
            makers.nmnist(tmp_path / "source") / "NMNIST",
        )
        for part in ("train", "test"):
            shutil.make_archive(served / part, "zip", recordings, part.title())
            monkeypatch.setattr(tonic.datasets.NMNIST, f"{part}_url", f"{url}{part}.zip")
            monkeypatch.setattr(tonic.datasets.NMNIST, f"{part}_md5", md5(f"{part}.zip"))
        for name, content in makers.mnist_files().items():
            (served / f"{name}.gz").write_bytes(gzip.compress(content))
        resources = [(path.name, md5(path.name)) for path in served.glob("*.gz")]
        monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [url])
        monkeypatch.setattr(torchvision.datasets.MNIST, "resources", resources)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(folder=served, requests=requests, url=url, md5=md5)
        httpd.shutdown()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_is_fetched_unless_asked(server, tmp_path):
    with pytest.raises(InputError, match="--download"):
        load_pairs("nmnist", data=tmp_path / "data", **TINY)
    assert not server.requests
    assert not (tmp_path / "data").exists()


def test_a_download_happens_once_even_if_its_archives_go(server, tmp_path, capsys):
    assert len(load_pairs("nmnist", data=tmp_path / "data", download=True, **TINY).data.train) == 10
    assert not capsys.readouterr().out
    for archive in [*(tmp_path / "data").rglob("*.zip"), *(tmp_path / "data").rglob("*.gz")]:
        archive.unlink()
    before, server.requests[:] = files(tmp_path / "data"), []
    assert (
        len(load_pairs("nmnist", data=tmp_path / "data", download=True, **TINY).data.static) == 12
    )
    assert not server.requests
    assert files(tmp_path / "data") == before


def test_a_failed_download_leaves_nothing(server, tmp_path):
    (server.folder / "test.zip").write_text("<html>Too many requests</html>")
    with pytest.raises(InputError, match="cannot download N-MNIST"):
        load_pairs("nmnist", data=tmp_path / "data", download=True, **TINY)
    assert not list((tmp_path / "data").iterdir())


def test_a_users_file_is_never_replaced(server, tmp_path):
    makers.place(tmp_path / "data/nmnist/train.zip").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        load_pairs("nmnist", data=tmp_path / "data", download=True, **TINY)
    assert list(files(tmp_path / "data").values()) == [b"mine"]


def test_an_archive_within_the_archive_is_opened(server, tmp_path, monkeypatch):
    shutil.make_archive(
        tmp_path / "outer/Caltech101", "zip", makers.ncaltech101(tmp_path / "c"), "Caltech101"
    )
    shutil.make_archive(server.folder / "outer", "zip", tmp_path / "outer")
    monkeypatch.setattr(tonic.datasets.NCALTECH101, "url", f"{server.url}outer.zip")
    monkeypatch.setattr(tonic.datasets.NCALTECH101, "file_md5", server.md5("outer.zip"))
    data = load_pairs(
        "ncaltech101", data=tmp_path / "data", download=True, method="baseline", **TINY
    ).data
    assert len(data.train) == 27
