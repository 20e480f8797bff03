"""Long arrays go from Stan's file to the saved fit without being held whole."""

import pickle
import tracemalloc

import numpy as np
import pytest
import xarray

from stanmake import on_disk
from stanmake.analysis.netcdf_long import append_long
from stanmake.engine import stan_csv
from stanmake.engine.stan_csv import read_chain
from stanmake.errors import UserError
from stanmake.on_disk import OnDisk


def stan_file(path, draws):
    """As CmdStan writes it: the first index fastest, and comments all round."""
    names = [
        ".".join([name, *(str(k + 1) for k in reversed(index))])
        for name, values in draws.items()
        for index in np.ndindex(values.shape[:-1][::-1])
    ]
    table = np.vstack([v.reshape(-1, v.shape[-1], order="F") for v in draws.values()]).T
    header = f"# model\n{','.join(names)}\n# Adaptation"
    np.savetxt(path, table, "%.17g", ",", header=header, footer="# \n# Elapsed", comments="")
    return path


@pytest.fixture
def chains(tmp_path, monkeypatch):
    monkeypatch.setattr(stan_csv, "BYTES_AT_ONCE", 100_000)
    monkeypatch.setattr(on_disk, "CELLS_AT_ONCE", 5000)
    rng = np.random.default_rng(1)
    shapes = {"lp__": (), "b": (2, 3), "free": (1001,), "wide": (3, 400)}
    true = [{n: rng.normal(size=(*shape, 20)) for n, shape in shapes.items()} for _ in range(2)]
    true[0]["b"][0, :, 0] = np.nan, np.inf, -np.inf
    files = [stan_file(tmp_path / f"{n}.csv", draws) for n, draws in enumerate(true)]
    read = [read_chain(f, [*shapes, "none"], ["b", "wide"], 20, tmp_path) for f in files]
    return true, read


def test_draws_are_the_same_on_disk(chains):
    true, read = chains
    assert [name for name, v in read[0].items() if isinstance(v, OnDisk)] == ["wide"]
    assert read[0]["none"].shape == (0, 20)
    for name in true[0]:
        found, whole = (on_disk.joined([chain[name] for chain in own]) for own in (read, true))
        np.testing.assert_array_equal(found, whole)
    rows, picked = np.array([2, 0]), [39, 1, 20]
    np.testing.assert_array_equal(found[..., picked][..., ::2][rows], whole[rows][..., [39, 20]])
    np.testing.assert_array_equal(on_disk.flat_rows(found, rows + 400), whole[1, rows])


def test_a_kept_chain_is_pickled_as_its_path(chains, tmp_path):
    true, read = chains
    read[0]["wide"].save(tmp_path / "kept")
    pickled = pickle.dumps(OnDisk.of_chain(tmp_path / "kept", (3, 400, 20)))
    assert len(pickled) < 1000 and on_disk.is_whole(tmp_path / "kept", (3, 400, 20))
    np.testing.assert_array_equal(pickle.loads(pickled), true[0]["wide"])
    (tmp_path / "kept").write_bytes(b"")
    with pytest.raises(UserError, match="cut short"):
        pickle.loads(pickled)[0]


def test_a_saved_fit_has_them(chains, tmp_path):
    true, read = chains
    sizes = {"chain": 2, "draw": 20, "i": 3, "j": 400}
    posterior = xarray.Dataset(coords={name: np.arange(size) for name, size in sizes.items()})
    path = tmp_path / "fit.nc"
    path.write_bytes(
        xarray.DataTree.from_dict({"posterior": posterior}).to_netcdf(engine="h5netcdf")
    )
    append_long(path, 2, {"wide": (["i", "j"], on_disk.joined([c["wide"] for c in read]))})
    saved = xarray.load_dataset(path, group="posterior")["wide"]
    np.testing.assert_array_equal(saved.transpose(..., "draw"), [c["wide"] for c in true])


@pytest.mark.parametrize("kept", [0, 10, 0.5, 0.999])
def test_a_file_that_is_cut_short_is_noticed(tmp_path, kept):
    path = stan_file(tmp_path / "c.csv", {"b": np.random.default_rng(0).normal(size=(50, 20))})
    text = path.read_bytes().partition(b"# \n")[0]
    path.write_bytes(text[: int(len(text) * kept) if kept < 1 else kept])
    with pytest.raises(ValueError):
        read_chain(path, ["b"], [], 20, tmp_path)


def test_memory_does_not_grow_with_the_draws(chains, tmp_path):
    values = np.zeros((2000, 400))
    path = stan_file(tmp_path / "long.csv", {"log_lik": values})
    tracemalloc.start()
    found = read_chain(path, ["log_lik"], ["log_lik"], 400, tmp_path)["log_lik"]
    assert not found[np.arange(0, 2000, 100)].any()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3
