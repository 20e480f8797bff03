"""Tables at an address, kept in the shared cache once they have been read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from stanmake import locations
from stanmake.errors import UserError
from stanmake.files import checksum, digest, write_text

RETRIES = 2
TIMEOUT = 30


def cached_copy(url: str, sha256: str | None) -> Path:
    """Where the download is kept, if there has been one."""
    return locations.CACHE / "downloads" / digest(url, sha256)


def is_intact(kept: Path) -> bool:
    """Whether there is a copy, and it agrees with the checksum, if any, that is kept beside it."""
    record = kept.with_suffix(".sha256")
    return kept.is_file() and (
        not record.exists() or record.read_bytes() == checksum(kept).encode()
    )


@contextmanager
def download(url: str, kept: Path) -> Iterator[Path]:
    """A fresh copy, which takes the place of `kept` only if the block succeeds."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise UserError(f"'{url}' is not an http or https address. For a file, use path.")
    import pooch
    import requests

    def refuse_unfinished(response: requests.Response, **options: object) -> None:
        if response.status_code == requests.codes.accepted:  # The file is still being made.
            raise requests.HTTPError(response=response)

    pooch.get_logger().disabled = True
    downloader = pooch.HTTPDownloader(
        timeout=TIMEOUT, chunk_size=2**16, hooks={"response": refuse_unfinished}
    )
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        source = pooch.Pooch(folder, "", {"table": None}, {"table": url}, retry_if_failed=RETRIES)
        try:
            fresh = Path(source.fetch("table", downloader=downloader))
        except requests.RequestException as error:
            status = error.response.status_code if error.response is not None else None
            reason = f"the server answered {status}" if status else "the connection failed"
            raise UserError(
                f"could not download {url} ({reason}); check the address and the network, "
                "or save the file and name it under path."
            ) from None
        yield fresh
        write_text(kept.with_suffix(".sha256"), checksum(fresh))
        fresh.replace(kept)
