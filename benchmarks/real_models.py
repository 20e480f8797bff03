"""Fit real mixed models as textbooks type them, beside a peer, and print a Markdown table.

    ./run exec python benchmarks/real_models.py [MODEL...]

The tables come from R's lme4, nlme and MASS. Both sides use their own defaults. Times are of whole
commands up to parameters.csv, with stanmake's program compiled, and ESS is the least bulk ESS of
any parameter. Run it on an idle machine.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from contenders import CHAINS, DIAGNOSTICS, DRAWS, PARAMETERS, RUN, Bench, least_ess, write_study
from environments import SCRIPTS, peer_environment
from printing import start_table
from stopwatch import CommandFailed, Timing, time_command

COLUMNS = ["model", "verdict", "attempts", "seconds", "ESS", "peer's seconds", "its ESS", "ratio"]


@dataclass(frozen=True)
class RealModel:
    source: str
    formula: str
    family: str = "gaussian"
    peer: str = "rstanarm"

    @property
    def name(self) -> str:
        return self.source.partition("::")[2]


MODELS = [
    RealModel("lme4::Dyestuff", "Yield ~ 1 + (1 | Batch)"),
    RealModel("lme4::Dyestuff2", "Yield ~ 1 + (1 | Batch)"),
    RealModel("lme4::Pastes", "strength ~ 1 + (1 | batch/cask)"),
    RealModel("lme4::Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
    RealModel("lme4::sleepstudy", "Reaction ~ Days + (Days | Subject)"),
    RealModel("lme4::cake", "angle ~ recipe * factor(temperature) + (1 | recipe:replicate)"),
    RealModel(
        "lme4::cbpp",
        "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd/period)",
        "binomial",
    ),
    RealModel(
        "lme4::grouseticks",
        "TICKS ~ factor(YEAR) + HEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        "poisson",
    ),
    RealModel("nlme::Orthodont", "distance ~ age * Sex + (age | Subject)"),
    RealModel("nlme::Oats", "yield ~ nitro + Variety + (1 | Block/Variety)"),
    RealModel("nlme::Machines", "score ~ Machine + (Machine | Worker)"),
    RealModel("nlme::Pixel", "pixel ~ day + I(day^2) + (day | Dog) + (1 | Dog:Side)"),
    RealModel("nlme::BodyWeight", "weight ~ Time * factor(Diet) + (Time | Rat)"),
    RealModel("nlme::Oxide", "Thickness ~ 1 + (1 | Source/Lot/Wafer)"),
    RealModel("nlme::IGF", "conc ~ age + (age | Lot)"),
    RealModel("nlme::Oxboys", "height ~ age + I(age^2) + (age + I(age^2) | Subject)"),
    RealModel("MASS::Sitka", "size ~ Time * treat + (Time | tree)"),
    RealModel("MASS::epil", "y ~ lbase * trt + lage + V4 + (1 | subject/period)", "poisson"),
    RealModel("MASS::bacteria", "y ~ trt + I(week > 2) + (1 | ID)", "bernoulli"),
    # The sampler was not tuned on these five.
    RealModel(
        "nlme::Assay",
        "logDens ~ sample * factor(dilut) + (1 | Block) + (1 | Block:sample) + (1 | Block:dilut)",
    ),
    RealModel(
        "nlme::Ovary",
        "follicles ~ sin(2 * pi * Time) + cos(2 * pi * Time) + (sin(2 * pi * Time) | Mare)",
    ),
    RealModel(
        "nlme::PBG",
        "deltaBP ~ log(dose) * Treatment + (log(dose) | Rabbit) + (1 | Rabbit:Treatment)",
    ),
    RealModel("MASS::petrol", "Y ~ SG + VP + V10 + EP + (1 | No)"),
    RealModel(
        "lme4::Arabidopsis",
        "total.fruits ~ factor(nutrient) * amd + factor(rack) + status + (1 | popu/gen)",
        "poisson",
    ),
    RealModel("lme4::InstEval", "y ~ service + (1 | s) + (1 | d) + (1 | dept)", peer="glmmTMB"),
]


def in_r(*arguments: str) -> list[str | Path]:
    script = SCRIPTS / "real_models.R"
    return [*peer_environment("rstanarm"), "Rscript", "--vanilla", script, *arguments]


def run_stanmake(bench: Bench, model: RealModel, folder: Path) -> tuple[Timing, pd.Series]:
    """Its timing, and its row of diagnostics.csv."""
    write_study(
        folder, {"data": "table.csv", "family": model.family, "models": {"m": model.formula}}
    )
    timing = bench.stanmake(folder, PARAMETERS, cache="compiled")
    time_command([*RUN, DIAGNOSTICS], folder)
    diagnosis = pd.read_csv(folder / DIAGNOSTICS, keep_default_na=False).iloc[0]
    return replace(timing, least_ess=diagnosis["min_ess_bulk"]), diagnosis


def run_peer(bench: Bench, model: RealModel, folder: Path) -> Timing:
    timing = time_command(in_r(model.peer, model.formula, model.family), folder, bench.peer_timeout)
    if model.peer == "glmmTMB":
        return timing
    # A peer that did not finish is credited with independent draws at that moment.
    ess = CHAINS * DRAWS if timing.timed_out else least_ess(folder / "parameters.csv")
    return replace(timing, least_ess=ess)


def compare(bench: Bench, model: RealModel, print_row: Callable[..., None]) -> float | None:
    """Prints its row, and returns the ratio of ESS a second if the peer samples."""
    folder = bench.new_folder()
    shutil.copy(bench.scratch / f"{model.name}.csv", folder / "table.csv")
    ours, diagnosis = run_stanmake(bench, model, folder)
    peer, ratio = run_peer(bench, model, folder), None
    assert ours.least_ess is not None
    if peer.least_ess is None:
        words = f"{'≤ ' if peer.timed_out else ''}{ours.seconds / peer.seconds:.1f} of its time"
    else:
        ratio = ours.least_ess / ours.seconds / (peer.least_ess / peer.seconds)
        words = f"{'≥ ' if peer.timed_out else ''}{ratio:.1f}"
    print_row(
        model.name if ratio else f"{model.name}, against {model.peer}",
        diagnosis["verdict"],
        str(2 + diagnosis["remedy"].count("; then ") if diagnosis["remedy"] else 1),
        f"{ours.seconds:.1f}",
        f"{ours.least_ess:.0f}",
        f"unfinished at {peer.seconds:.0f}" if peer.timed_out else f"{peer.seconds:.1f}",
        "" if peer.timed_out or peer.least_ess is None else f"{peer.least_ess:.0f}",
        words,
    )
    return ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names, add = [model.name for model in MODELS], parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"default: all of {', '.join(names)}")
    add("--timeout", type=float, default=60, help="seconds that a peer's run may take (60)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in names]:
        parser.error(f"unknown model {unknown[0]}; choose from {', '.join(names)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    chosen = [model for model in MODELS if model.name in (arguments.models or [model.name])]
    ratios, status = {}, 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), peer_timeout=arguments.timeout)
        time_command(in_r("tables", *(model.source for model in chosen)), bench.scratch)
        print_row = start_table(*COLUMNS)
        for model in chosen:
            try:
                if ratio := compare(bench, model, print_row):
                    ratios[model.name] = ratio
            except CommandFailed as failure:
                print_row(model.name, "a command failed")
                print(failure, file=sys.stderr)
                status = 1
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios.values()):.1f}.", end=" ")
        print(f"Worst: {ratios[worst]:.1f}, for {worst}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
