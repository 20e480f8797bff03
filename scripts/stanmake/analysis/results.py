"""All that has been worked out for a study, as the tables that users get."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanmake.analysis import calibration, comparison, effects, predictions, summaries, variance
from stanmake.analysis.checks import Checks
from stanmake.analysis.folds import METHODS
from stanmake.analysis.hypotheses import Hypothesis, fit_hypotheses, hypothesis_table
from stanmake.analysis.intervals import Interval
from stanmake.analysis.paths import estimate_paths, path_table
from stanmake.analysis.predictive import check_table
from stanmake.analysis.prior_checks import PriorCheck
from stanmake.analysis.r_squared import without_row_effects
from stanmake.analysis.residuals import checking
from stanmake.analysis.scores import Scores
from stanmake.analysis.sensitivity import Fitted, sensitivity_table
from stanmake.analysis.smooths import Judged, judge, smooth_table
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.two_samples import tests_table
from stanmake.engine.sampling import Fit

# The tables in which each of several responses has rows of its own.
BY_RESPONSE = {"predictions", "means", "effects", "variance", "group_totals", "r_squared"}
BY_RESPONSE |= {"predictive_checks", "residual_tests", "residuals", "smooths"}


@dataclass
class Results:
    study: Study
    # Gives what a stage made for a fit, or None if the stage does not apply to it.
    read: Callable[[str, str], Any]
    # What has been worked out, by its kind and fit. All jobs of a study share it.
    _memo: dict[tuple[str, ...], Any] = field(default_factory=dict)

    def fit(self, name: str) -> Fit:
        return self.read("fit", name)

    @property
    def failed(self) -> list[str]:
        return [name for name in self.study.fits if self.fit(name).verdict == "failed"]

    def about(self, part: FitPlan) -> "Results":
        """As `Study.about`. Ask it of that fit alone."""
        study = self.study.about(part)
        if study is self.study:
            return self

        def read(stage: str, fit: str) -> Any:
            found = self.read(stage, fit)
            if found and fit == part.name and stage in ("checks", "prior"):
                return found.parts.get(part.response, found)
            return found

        return Results(study, read, self._memo.setdefault(("part", part.name, part.response), {}))

    def checks(self, name: str) -> Checks:
        return self.read("checks", name)

    def prior_check(self, name: str) -> PriorCheck:
        return self.read("prior", name)

    def calibration(self) -> calibration.Calibration:
        main = self.study.main
        skipped = calibration.Calibration(why_skipped=main.model.why_no_calibration())
        return self.read("calibration", main.name) or skipped

    def scores(self) -> dict[str, dict[str, Scores]]:
        methods = {
            method: {fit.name: s for fit in self.study.models if (s := self.read(method, fit.name))}
            for method in METHODS
        }
        return {method: by_model for method, by_model in methods.items() if by_model}

    def leading_models(self) -> list[str]:
        """The main model, and the one that predicts best in each comparable set."""
        table = self.table("comparison")
        by_folds = any(self.read("triage", fit.name) for fit in self.study.models)
        ranked = table[table["method"] == ("kfold" if by_folds else "loo")]
        best = ranked[~ranked["model"].isin(self.failed)].drop_duplicates("set")["model"]
        return list(dict.fromkeys([self.study.main.name, *best]))

    def headline(self, name: str) -> list[str]:
        """A fit's parameters, without those of single groups."""
        return list(self.study.fits[name].model.parameters(self.fit(name).draws, effects=False))

    def estimates(self, fit: str, effect: str) -> list[effects.Estimate]:
        """One effect's means, contrasts and slopes."""
        plan = self.study.fits[fit]
        if not plan.parts:
            return self._estimates(plan)[effect]
        return [
            estimate
            for response, part in plan.parts.items()
            if effect in part.effects
            for estimate in effects.of_response(response, self.about(part).estimates(fit, effect))
        ]

    def paths(self, fit: str) -> dict[tuple[str, str], list[effects.Estimate]]:
        """Total, direct and indirect effects, by response and column."""
        plan, table, draws = self.study.fits[fit], self.study.table, self.fit(fit).draws

        def make() -> dict[tuple[str, str], list[effects.Estimate]]:
            return {pair: estimate_paths(plan, *pair, table, draws) for pair in plan.paths}

        return self._cached("path estimates", fit, make)

    def _named(self, fit: str, measure: str, effect: str) -> list[effects.Estimate]:
        if measure not in effects.PATHS:
            return self.estimates(fit, effect)
        return [e for (_, column), own in self.paths(fit).items() if column == effect for e in own]

    def hypotheses(self, fit: str) -> dict[str, Hypothesis]:
        plan, draws = self.study.fits[fit], self.fit(fit).draws
        make = partial(fit_hypotheses, plan, draws, partial(self._named, fit))
        return self._cached("tested", fit, make)

    def variance_shares(self, fit: str) -> dict[str, np.ndarray]:
        return variance.shares_of(self._components(self.study.fits[fit]))

    def smooths(self, fit: str) -> list[Judged]:
        model, check = self.study.fits[fit].model, self.checks(fit).residuals
        sample = check.sample if check else None
        make = partial(judge, model, self.study.table, self.fit(fit).draws, sample)
        return self._cached("judged smooths", fit, make)

    def table(self, name: str, *fits: str) -> pd.DataFrame:
        """A whole table; or the part of some fits, which needs no other fit to be finished."""
        if name in ("comparison", "pointwise", "tests", "calibration", "observed"):
            return self._cached(name, "", getattr(self, f"_{name}"))
        plans = self.study.variants if name == "sensitivity" else self.study.fits.values()
        parts = [
            self._cached(name, fit.name, partial(self._of_fit, name, fit)).assign(fit=fit.name)
            for fit in plans
            if not fits or fit.name in fits
        ]
        table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        if name == "predictions":
            keys = [key for key in table if key not in predictions.OWN_COLUMNS]
            values = [column for column in predictions.VALUE_COLUMNS if column in table]
            return table[["fit", "quantity", *keys, *values, "varies", "shown"]]
        return table[["fit", *table.columns.drop("fit")]]

    def _of_fit(self, name: str, fit: FitPlan) -> pd.DataFrame:
        if not fit.parts or name not in BY_RESPONSE:
            return getattr(self, f"_{name}")(fit)
        tables = []
        for response, part in fit.parts.items():
            table = self.about(part).table(name, fit.name).drop(columns="fit")
            if name == "predictions":
                table = table.rename(columns={"outcome": "predictor_outcome"})
            levels = table.pop("outcome") if "outcome" in table else [""] * len(table)
            table.insert(0, "outcome", [effects.outcome_name(response, k) for k in levels])
            tables.append(table)
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    def once[T](self, name: str, make: Callable[[], T]) -> T:
        """For what several outputs make of the whole study, such as its findings."""
        return self._cached(name, "", make)

    def _cached[T](self, name: str, fit: str, make: Callable[[], T]) -> T:
        """Jobs that want the same thing at once take turns, so that it is made only once."""
        with self._memo.setdefault(("turn", name, fit), threading.Lock()):
            if (name, fit) not in self._memo:
                self._memo[name, fit] = make()
        return self._memo[name, fit]

    @property
    def _interval(self) -> Interval:
        return self.study.interval

    def _parameters(self, fit: FitPlan) -> pd.DataFrame:
        return summaries.parameter_table(fit.model, self.fit(fit.name), self._interval)

    def _priors(self, fit: FitPlan) -> pd.DataFrame:
        return summaries.prior_table(fit.model)

    def _diagnostics(self, fit: FitPlan) -> pd.DataFrame:
        return summaries.diagnostics_table(self.fit(fit.name))

    def _predictions(self, fit: FitPlan) -> pd.DataFrame:
        return predictions.prediction_table(self.study, fit, self.fit(fit.name).draws)

    def _estimates(self, fit: FitPlan) -> dict[str, list[effects.Estimate]]:
        draws, table = self.fit(fit.name).draws, self.study.table
        make = partial(effects.estimate_effects, fit, table, draws, fit.effects.values())
        return self._cached("estimates", fit.name, make)

    def _means(self, fit: FitPlan) -> pd.DataFrame:
        return effects.effect_table(fit, self._estimates(fit), self._interval, of_means=True)

    def _effects(self, fit: FitPlan) -> pd.DataFrame:
        return effects.effect_table(fit, self._estimates(fit), self._interval, of_means=False)

    def _paths(self, fit: FitPlan) -> pd.DataFrame:
        return path_table(fit, self.paths(fit.name), self._interval)

    def _variance(self, fit: FitPlan) -> pd.DataFrame:
        return variance.variance_table(self._components(fit), self._interval)

    def _components(self, fit: FitPlan) -> dict[str, np.ndarray]:
        make = partial(variance.components_of, fit.model, self.fit(fit.name).draws)
        return self._cached("components", fit.name, make)

    def _group_totals(self, fit: FitPlan) -> pd.DataFrame:
        return summaries.group_total_table(fit.model, self.fit(fit.name).draws, self._interval)

    def _smooths(self, fit: FitPlan) -> pd.DataFrame:
        return smooth_table(self.smooths(fit.name))

    def _observed(self) -> pd.DataFrame:
        study, main = self.study, self.study.main
        table = study.table.frame[study.columns].reset_index(drop=True)
        for name, values in predictions.observed_quantities(main.model, main.quantities).items():
            table[f"observed_{name}" if name in table else name] = values
        table.insert(0, "row_" if "row" in table else "row", table.index + 1)
        return table

    def _comparison(self) -> pd.DataFrame:
        return comparison.comparison_table(self.study, self.scores())

    def _pointwise(self) -> pd.DataFrame:
        return comparison.pointwise_table(self.scores())

    def _sensitivity(self, variant: FitPlan) -> pd.DataFrame:
        before, after = (
            Fitted(
                fit,
                self.fit(fit.name).draws,
                self.hypotheses(fit.name),
                {name: self.estimates(fit.name, name) for name in fit.effect_names},
                self.paths(fit.name),
            )
            for fit in (self.study.fits[str(variant.base)], variant)
        )
        return sensitivity_table(before, after, self._interval)

    def _power_scaling(self, fit: FitPlan) -> pd.DataFrame:
        return self.checks(fit.name).power_scaling

    def _predictive_checks(self, fit: FitPlan) -> pd.DataFrame:
        return check_table(self.checks(fit.name).predictive)

    def _residual_tests(self, fit: FitPlan) -> pd.DataFrame:
        return checking.tests_table(self.checks(fit.name).residual_checks)

    def _residuals(self, fit: FitPlan) -> pd.DataFrame:
        return checking.residuals_table(fit, self.checks(fit.name).residual_checks)

    def _r_squared(self, fit: FitPlan) -> pd.DataFrame:
        draws = self.checks(fit.name).r_squared
        if draws is not None:
            draws = without_row_effects(
                fit.model, self.study.table, self.fit(fit.name).draws, draws
            )
        defined = np.empty((0, 2)) if draws is None else draws[None]
        bayesian = summaries.summarise(defined, self._interval)[summaries.VALUES]
        on_link = variance.link_r_squared(fit.model, self._components(fit), self._interval)
        return pd.concat([bayesian, on_link], axis=1)

    def _hypotheses(self, fit: FitPlan) -> pd.DataFrame:
        return hypothesis_table(fit, self.fit(fit.name), self.hypotheses(fit.name), self._interval)

    def _tests(self) -> pd.DataFrame:
        return tests_table(self.study.table, self.study.settings.tests, self._interval.mass)

    def _calibration(self) -> pd.DataFrame:
        return calibration.calibration_table(self.calibration())


def table_needs(study: Study) -> dict[str, tuple[str, ...]]:
    """The study's tables, and the stages that each is made from."""
    settings, fits = study.settings, study.by_response
    scores = METHODS
    is_scored = bool(comparison.scored_models(study))
    has_residuals = any(fit.model.can.y_rep and fit.model.can.log_lik for fit in fits)
    tables = {
        "parameters": (True, ("fit",)),
        "priors": (True, ()),
        "diagnostics": (True, ("fit",)),
        "predictions": (any(fit.sweeps for fit in fits), ("fit",)),
        "means": (any(fit.effects for fit in fits), ("fit",)),
        "effects": (any(fit.effects for fit in fits), ("fit",)),
        "paths": (any(fit.mediators for fit in fits), ("fit",)),
        "variance": (any(fit.model.can_predict for fit in fits), ("fit",)),
        "group_totals": (any(fit.model.outline.groupings for fit in fits), ("fit",)),
        "smooths": (any(fit.model.smooths() for fit in fits), ("fit", "checks")),
        "observed": (bool(study.main.quantities), ()),
        "comparison": (is_scored, scores),
        "pointwise": (is_scored, scores),
        "sensitivity": (bool(study.variants), ("fit",)),
        "power_scaling": (any(fit.model.can.lprior for fit in fits), ("checks",)),
        "predictive_checks": (any(fit.model.can.y_rep for fit in fits), ("checks",)),
        "residual_tests": (has_residuals, ("checks",)),
        "residuals": (has_residuals, ("checks",)),
        "r_squared": (any(fit.sweeps for fit in fits), ("fit", "checks")),
        "hypotheses": (bool(settings.hypotheses), ("fit",)),
        "tests": (bool(settings.tests), ()),
        "calibration": (bool(settings.calibrate), ("calibration",)),
    }
    return {name: needs for name, (wanted, needs) in tables.items() if wanted}
