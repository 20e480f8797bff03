"""Install the peers in the user's cache, apart from stanmake's own environment."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import rattler

SCRIPTS = Path(__file__).resolve().parent / "peers"
CACHE = platformdirs.user_cache_path("stanmake-benchmarks")
# nutpie compiles through numba, which lags behind NumPy.
PYPI_PACKAGES = {"bambi": ["bambi", "nutpie", "numpy<2.5"]}
CONDA_PACKAGES = {
    "rstanarm": ["r-rstanarm", "r-jsonlite", "r-glmmtmb", "r-mgcv", "r-nlme", "r-mass"],
    "brms": ["r-brms", "r-jsonlite", "r-cmdstanr", "cmdstan", "cxx-compiler", "make"],
}
PEERS = [*PYPI_PACKAGES, *CONDA_PACKAGES]


def peer_command(peer: str) -> list[str | Path]:
    """The command that runs a peer's script."""
    if peer in PYPI_PACKAGES:
        return [*peer_environment(peer), "python", SCRIPTS / f"fit_{peer}.py"]
    return [*peer_environment(peer), "Rscript", "--vanilla", SCRIPTS / "fit.R", peer]


def peer_environment(peer: str) -> list[str]:
    """What goes before a command to run it with a peer's programs. The first call installs them."""
    packages = (PYPI_PACKAGES | CONDA_PACKAGES)[peer]
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    prefix = CACHE / f"{peer}-{digest}"
    if not (prefix / "complete").exists():
        print(f"Installing {peer} in {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        if peer in PYPI_PACKAGES:
            install_from_pypi(packages, prefix)
        else:
            asyncio.run(install_from_conda(packages, prefix))
        (prefix / "complete").touch()
    path = f"PATH={prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return ["env", path, *([f"CMDSTAN={prefix / 'bin' / 'cmdstan'}"] if peer == "brms" else [])]


def install_from_pypi(packages: list[str], prefix: Path) -> None:
    uv = ["uv", "--native-tls", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, prefix], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", str(prefix)]
    subprocess.run([*uv, *install, *packages], check=True)


async def install_from_conda(packages: list[str], prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
