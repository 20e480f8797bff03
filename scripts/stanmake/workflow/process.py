"""What a run sets for its whole process: the folder's lock, its threads, and how it stops."""

import atexit
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, SoftFileLock, Timeout

from stanmake import late, platforms
from stanmake.errors import STOPPING, UserError
from stanmake.locks import lock_at
from stanmake.workflow import layout


def take_folder() -> BaseFileLock:
    """The system drops this lock when its process ends, however that happens."""
    lock = lock_at(layout.LOCK.absolute(), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        text = f"Another run is using {Path(layout.RESULTS).absolute()}. Wait for it, or stop it."
        is_marker = isinstance(lock, SoftFileLock)
        raise UserError(
            f"{text} If none is, delete {lock.lock_file}." if is_marker else text
        ) from None
    atexit.register(lock.release)
    return lock


def keep_sums_on_one_thread() -> None:
    """Sums that are split between threads round differently, and sampling magnifies that.

    This holds for the whole process. It is set from the main thread before any job starts, since
    threadpoolctl deadlocks with a thread that is importing an extension.
    """
    if threading.current_thread() is threading.main_thread():
        # For SciPy's own library, which threadpoolctl cannot find until it has loaded.
        platforms.keep_libraries_on_one_thread()
        late.module("numpy")
        late.module("threadpoolctl").threadpool_limits(1)


def stop_on_signals() -> None:
    """Snakemake's own answer to SIGTERM is to let every running chain finish."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    import psutil

    def end_children() -> None:
        # Over and over, since a job may be just about to start one.
        while True:
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.terminate()
            time.sleep(0.2)

    STOPPING.set()
    threading.Thread(target=end_children, daemon=True).start()
    raise KeyboardInterrupt
