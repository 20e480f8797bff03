"""Every family, link, modelled parameter and addition in Stan: that it reads, and what it means."""

import re
import subprocess
from collections import namedtuple
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import cmdstanpy
import numpy as np
import pytest
from scipy import special

from oracle import (
    INVERSE_LINKS,
    TRIALS,
    TRUE_VALUES,
    family_log_density,
    family_tails,
    level_chances,
    stacked_log_density,
)
from stanmake.engine.compile import compiled
from stanmake.models.base import Program
from stanmake.models.formula.additions import ONLY_FOR
from stanmake.models.formula.families import families
from stanmake.models.formula.families.base import LimitableFamily
from stanmake.models.formula.stan_program import Pieces, PredictorPiece, assemble
from stanmake.models.formula.terms.base import StanPiece
from stanmake.toolchain import toolchain

PAIRS = [(family, link) for family in families().values() for link in family.links]
ETA = np.array([0.2, 0.5, 0.9, 1.4])
STEPS = np.array([0, 0.7, 2.0])
CUT = [TRUE_VALUES["low_cut"], TRUE_VALUES["high_cut"]]
# A stacked family's second log odds, and the responses of those with parts.
SECOND = -0.4
PARTS = {
    "multinomial": np.array([[12, 0, 0], [3, 4, 5], [0, 11, 1], [2, 0, 10]]),
    "dirichlet": np.array([[0.2, 0.3, 0.5], [0.9, 0.05, 0.05], [0.01, 0.7, 0.29], [0.4, 0.4, 0.2]]),
}
KNOWN = {"se": np.array([0.5, 0.8, 1, 2]), "rate": np.array([0.5, 1, 2, 3])}
# Sides is 0 for the density of `first`, and otherwise says which ends an interval has.
Case = namedtuple("Case", "sides first second eta answer")
HELPER = r"^\w+ (?:tweedie|skew_normal|beta_binomial|beta_mixture)_.*?^}"
FRAME = """
functions {
FUNCTIONS
}
data {
  int C;
  array[C] int owner, sides;
  array[C, 4] real eta;
  array[C, 4] vector[1] real_first, real_second;
  array[C, 4, 1] int whole_first, whole_second;
  vector[4] se, rate;
  vector[3] steps;
  vector[2] cut;
  matrix[4, 3] multinomial, dirichlet;
}
generated quantities {
  array[C, 4] real found;
  for (c in 1:C) for (i in 1:4) {
BRANCHES
  }
}
"""


def pieces(family, link, modelled=(), known=(), without=(), **flags):
    further = [p for p in family.parameters if p.name not in without]
    further += [p for p in family.optional if p.name in modelled]
    terms = [StanPiece("constant", p.name, "real") for p in further if p.name not in modelled]
    if family.is_ordinal:
        terms.append(StanPiece("thresholds", "steps", "vector"))
    if family.has_cuts:
        terms.append(StanPiece("cuts", "cut", "vector"))
    means = ["mu1", "mu2"] if family.is_stacked else ["mu"]
    links = [
        *((mean, link) for mean in means),
        *((p.name, p.link) for p in further if p.name in modelled),
    ]
    plain = Pieces(
        family=family.name,
        discrete=family.support.discrete,
        link=link,
        predictors=tuple(
            PredictorPiece(n, own, n in means, False, family.is_stacked and not flags, False)
            for n, own in links
        ),
        terms=tuple(terms),
        known=("trials",) if family.has_trials else known,
        in_runs=bool(family.atoms or flags),
        **dict.fromkeys(("wrapped", "limited", "condensed", "threaded"), False),
        has_parts=family.has_parts,
        nonlinear="",
        given=(),
        shifting=(),
        correlated=False,
        tie=None,
    )
    return replace(plain, **flags)


def further_names(family):
    return [parameter.name for parameter in (*family.parameters, *family.optional)]


def wrapping(family):
    return {"wrapped": True, "limited": isinstance(family, LimitableFamily)}


def additions(family):
    """The options of `pieces` for se() and rate(), where the family takes them."""
    if family.name in ONLY_FOR["se"]:
        return [{"known": ("se",)}, {"known": ("se",), "without": ("sigma",)}]
    return [{"known": ("rate",)}] if family.name in ONLY_FOR["rate"] else []


@pytest.mark.parametrize("family", families().values(), ids=families())
def test_stanc_takes_every_link_and_modelled_parameter(family, tmp_path):
    names, first = further_names(family), family.links[0]
    subsets = [chosen for size in range(len(names) + 1) for chosen in combinations(names, size)]
    wanted = [pieces(family, link, chosen) for link in family.links for chosen in subsets]
    for chosen in ((), names):
        wanted += [pieces(family, link, chosen, **wrapping(family)) for link in family.links]
        wanted += [pieces(family, first, chosen, **added) for added in additions(family)]
        threaded = pieces(family, first, chosen, threaded=True)
        measured = (StanPiece("measured", "1"), StanPiece("measured", "2"))
        shifting = (StanPiece("uncertain", "mu"),)
        terms = threaded.terms + measured + shifting
        wanted.append(replace(threaded, terms=terms, shifting=shifting))
    for text in {assemble((one,), None, one.threaded).text for one in wanted}:
        (tmp_path / "m.stan").write_text(text)
        done = subprocess.run(
            [toolchain().stanc, "--info", "m.stan"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


def responses(family):
    if family.is_ordinal:
        return [1, 2, 3, 4]
    if family.is_stacked:
        return [1, 2, 3, 1]
    if family.support.discrete:
        return [0, 1, 1, 0] if family.support.high == 1 else [0, 1, 3, 9]
    inside = [0.1, 0.4, 0.6, 0.9] if family.support.high == 1 else [0.3, 1.1, 2.5, 6.0]
    return [*family.atoms, *inside][:4]


def far_out(family):
    """A value in each tail, where one less the other tail has lost all precision."""
    if family.atoms:
        return 0, TRIALS - 1 if family.has_trials else min(40, family.support.high - 1e-14)
    if family.support.high == 1:
        return 1e-9, 1 - 1e-14
    if family.support.discrete:
        return 0, TRIALS - 1 if family.has_trials else 40
    if family.name in ("weibull", "skew_normal"):
        return (1e-7, 1.8) if family.support.low == 0 else (-4.0, 9.0)
    return (1e-7, 40.0) if family.support.low == 0 else (-15.0, 18.0)


def truth(family, link, options, eta):
    """Each row's parameters, as brms defines them."""
    p = SimpleNamespace(mu=INVERSE_LINKS[link](eta), **TRUE_VALUES)
    if "se" in options.get("known", ()):
        p.sigma = KNOWN["se"] if options.get("without") else np.hypot(p.sigma, KNOWN["se"])
    if "rate" in options.get("known", ()):
        p.mu, p.shape = p.mu * KNOWN["rate"], p.shape * KNOWN["rate"]
    return p


def as_vector(value):
    return f"rep_vector({value}, 1)"


def calls_and_answers(family, link, options, suffix):
    """A program's likelihood functions, a call of each for row i, and their inputs and answers."""
    one = pieces(family, link, **options)
    text = assemble((one,), None, False).text
    helpers = re.findall(HELPER, text, re.M | re.S)
    own = re.findall(r"^real (?:family_|log_below|log_above|log_between).*?^}", text, re.M | re.S)
    pattern = r"\b(family(?:_glm)?|log_below|log_above|log_between)(?=_lp[dm]f\(|\()"
    functions = re.sub(pattern, rf"\1{suffix}", "\n".join(own))
    further = [as_vector(TRUE_VALUES[own.target]) for own in one.predictors if not own.is_of_mean]
    further += [str(TRUE_VALUES.get(piece.tag, piece.tag)) for piece in one.terms]
    further += [
        f"{{{TRIALS}}}" if name == "trials" else as_vector(f"{name}[i]") for name in one.known
    ]
    kind, lp = ("whole", "lpmf") if one.discrete else ("real", "lpdf")
    first, second, eta = f"{kind}_first[c, i]", f"{kind}_second[c, i]", as_vector("eta[c, i]")
    linear = ["rep_matrix(2, 1, 1)", as_vector("eta[c, i] - 0.5"), as_vector(0.25)]
    if family.is_stacked:
        eta = f"[[eta[c, i], {SECOND}]]"
        linear = ["rep_matrix(2, 1, 1)", f"{eta} / 2"]
    if family.has_parts:
        first, lp = f"{family.name}[i:i]", "lpdf"
    if "family_glm" in text:
        call = f"family_glm{suffix}_{lp}({first} | {', '.join(linear + further)})"
    else:
        call = f"family{suffix}_{lp}({first} | {', '.join([eta, *further])})"
    if one.limited:
        between = f"log_between{suffix}({', '.join(['sides[c]', first, second, eta, *further])})"
        call = f"sides[c] ? {between} : {call}"
    y = np.array(responses(family))
    tails = tail_cases(family, link, options) if one.limited else []
    return helpers, functions, call, [Case(0, y, y, ETA, density(family, link, options)), *tails]


def density(family, link, options):
    name, y = family.name, PARTS.get(family.name, np.array(responses(family)))
    if family.is_ordinal:
        disc = TRUE_VALUES["disc"] if options.get("modelled") else 1
        return np.log(level_chances(name, link, ETA, STEPS, disc)[y - 1, np.arange(4)])
    if not family.is_stacked:
        return family_log_density(name, y, truth(family, link, options, ETA))
    phi = TRUE_VALUES["phi"]
    found = [stacked_log_density(name, y[i], [ETA[i], SECOND], phi) for i in range(4)]
    if name == "multinomial":
        return found - special.gammaln(TRIALS + 1) + special.gammaln(y + 1).sum(axis=1)
    return found


def tail_cases(family, link, options):
    (least, most), (*_, low, high, _) = far_out(family), responses(family)
    if len(family.atoms) == 2:
        low, high = 0.2, 0.7
    # A binomial's upper tail is thin only where successes are rare.
    eta = ETA - 4 if family.has_trials else ETA

    def tails(y):
        return family_tails(family.name, y, truth(family, link, options, eta))

    is_upper = tails(low)[0] > 0.5
    between = np.where(is_upper, tails(low)[1] - tails(high)[1], tails(high)[0] - tails(low)[0])
    above = [low, most, 0] if family.atoms else [low, most]
    return [
        *(Case(1, y, 0, eta, np.log(tails(y)[1])) for y in above),
        *(Case(2, 0, y, eta, np.log(tails(y)[0])) for y in (high, least)),
        Case(3, low, high, eta, np.log(between)),
    ]


def generated(text, data, folder):
    executable = compiled(Program("densities.stan", text, ("found",), needs_checks=False))
    options = {"chains": 1, "iter_sampling": 1, "sig_figs": 17, "show_progress": False}
    fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
        data, fixed_param=True, adapt_engaged=False, output_dir=folder, **options
    )
    return fit.stan_variable("found")[0]


def test_densities_and_tails_match_scipy_on_every_link(tmp_path):
    """One program holds the functions of them all, and works each out on four rows."""
    # A mixture's tails are its base's, which are tried on every link.
    wanted = [
        (
            family,
            link,
            {"wrapped": True} if family.atoms and link != family.links[0] else wrapping(family),
        )
        for family, link in PAIRS
    ]
    for family in families().values():
        names, link = further_names(family), family.links[0]
        wanted += [(family, link, wrapping(family) | added) for added in additions(family)]
        for own in family.links if family.is_ordinal else [link]:
            wanted.append((family, own, wrapping(family) | {"modelled": names}))
        wanted.append((family, link, {}))
    functions, branches, cases, owners = [], [], [], []
    for number, (family, link, options) in enumerate(wanted):
        with np.errstate(divide="ignore", invalid="ignore"):
            helpers, text, call, own = calls_and_answers(family, link, options, f"_{number}")
        functions += [*(helper for helper in helpers if helper not in functions), text]
        branches.append(f"if (owner[c] == {number}) found[c, i] = {call};")
        cases += own
        owners += [number] * len(own)
    text = FRAME.replace("FUNCTIONS", "\n".join(functions)).replace("BRANCHES", "\n".join(branches))
    data = {"C": len(cases), "owner": owners, "steps": STEPS, "cut": CUT, **KNOWN, **PARTS}
    data |= {"sides": [case.sides for case in cases], "eta": [case.eta for case in cases]}
    for name in ("first", "second"):
        values = np.array([np.broadcast_to(getattr(case, name), 4) for case in cases])[..., None]
        data |= {f"real_{name}": values, f"whole_{name}": values.astype(int)}
    wrong = [
        (wanted[owner][0].name, *wanted[owner][1:], case, found)
        for owner, case, found in zip(owners, cases, generated(text, data, tmp_path), strict=True)
        if not np.allclose(found, case.answer, rtol=1e-7, atol=1e-9)
    ]
    assert not wrong, "\n".join(map(str, wrong))


def test_the_tweedie_series_is_exact_for_few_events_and_for_many(tmp_path):
    """Enough rows, far enough apart, to need several blocks and strides."""
    whole = assemble((pieces(families()["tweedie"], "log"),), None, False).text
    helpers = re.findall(HELPER, whole, re.M | re.S)
    text = f"""
    functions {{ {" ".join(helpers)} }}
    data {{ vector[320] log_peaks; vector[4] power; }}
    generated quantities {{
      vector[4] found;
      for (k in 1:4) found[k] = tweedie_series(log_peaks, power[k]);
    }}"""
    rng, powers = np.random.default_rng(9), [1.01, 1.3, 1.7, 1.99]
    log_peaks = rng.permutation([*rng.uniform(-6, 0.1, 280), *rng.uniform(0, 8, 40)])
    found = generated(text, {"log_peaks": log_peaks, "power": powers}, tmp_path)
    number = np.arange(1, 5000)[:, None]
    for power, own in zip(powers, found, strict=True):
        shape = (2 - power) / (power - 1)
        terms = number * ((1 + shape) * log_peaks + shape * np.log(shape))
        terms -= special.gammaln(number + 1) + special.gammaln(number * shape)
        assert own == pytest.approx(special.logsumexp(terms, axis=0).sum(), rel=1e-12)
