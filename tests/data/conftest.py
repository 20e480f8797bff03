import pytest

from stanmake.data.read import read_table


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a table's file."""

    def read_content(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read_content
