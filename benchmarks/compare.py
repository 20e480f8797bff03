"""Time stanmake and its peers on the same work, and print a Markdown table.

    ./run exec python benchmarks/compare.py [WORK...]

Times are of whole commands, memory is that of the largest process, and ESS is the least bulk ESS
of any parameter. All data but the sharks' are simulated. Run it on an idle machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from contenders import Bench
from environments import PEERS, peer_command
from printing import start_table
from stopwatch import CommandFailed, Timing
from works import WORKS, Ratio

COLUMNS = ["work", "run or ratio", "seconds", "ESS a second", "peak MB", "ratio"]


def timing_cells(label: str, timing: Timing) -> list[str]:
    if timing.timed_out:
        return [label, f"timed out at {timing.seconds:.0f}"]
    rate = f"{timing.least_ess / timing.seconds:.1f}" if timing.least_ess else ""
    memory = f"{timing.megabytes:.0f}" if timing.megabytes else ""
    return [label, f"{timing.seconds:.2f}", rate, memory]


def ratio_cells(ratio: Ratio) -> list[str]:
    bound = ", or better" if ratio.is_bound else ""
    return [f"**{ratio.measure}**", "", "", "", f"{ratio.value:.2f}{bound}"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("works", nargs="*", metavar="WORK", help=f"default: all of {', '.join(WORKS)}")
    add("--peers", nargs="*", choices=PEERS, help="default: the fastest at each work")
    add("--repeats", type=int, default=1, help="report the median of this many runs (1)")
    add("--timeout", type=float, default=240, help="seconds that a peer's run may take (240)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.works if name not in WORKS]:
        parser.error(f"unknown work {unknown[0]}; choose from {', '.join(WORKS)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    peers_of = {}
    for name in arguments.works or WORKS:
        work = WORKS[name]
        asked = work.default_peers if arguments.peers is None else arguments.peers
        peers_of[name] = [p for p in asked if work.default_peers and p not in work.unsuited_peers]
        for peer in peers_of[name]:
            peer_command(peer)  # Install now, so that a failure does not come halfway through.
    print_row, status = start_table(*COLUMNS), 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.repeats, arguments.timeout)
        for name, peers in peers_of.items():
            try:
                for line in WORKS[name].run(bench, peers):
                    cells = ratio_cells(line) if isinstance(line, Ratio) else timing_cells(*line)
                    print_row(name, *cells)
            except CommandFailed as failure:
                print_row(name, "a command failed")
                print(failure, file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
