rule sensitivity:
    """Fit a model again under a variant: other priors, another family, or fewer rows."""
    input:
        study=work.study(layout.VARIANT_DRAWS),
        program=work.needs(layout.VARIANT_DRAWS, "program"),
        chains=work.shares(layout.VARIANT_DRAWS),
    output:
        draws=layout.VARIANT_DRAWS,
        faults=layout.faults_of(layout.VARIANT_DRAWS),
    log:
        layout.log_of("{study}/sensitivity-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    priority: 20
    threads: work.threads(layout.VARIANT_DRAWS)
    resources:
        **work.resources(layout.VARIANT_DRAWS),
    run:
        work.run(steps.sample, input, output, log, wildcards, threads)


rule checks:
    """Prior and posterior predictive checks, and power-scaling."""
    input:
        study=work.study(layout.CHECKS),
        program=work.needs(layout.CHECKS, "program"),
        draws=work.needs(layout.CHECKS, "fit"),
        pointwise=work.needs(layout.CHECKS, "pointwise"),
    output:
        checks=layout.CHECKS,
    log:
        layout.log_of("{study}/checks-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    threads: work.threads(layout.CHECKS)
    resources:
        **work.resources(layout.CHECKS),
    run:
        work.run(steps.check, input, output, log, wildcards, threads)


rule calibration:
    """On request: fit data simulated from the priors, and rank the true values."""
    input:
        study=work.study(layout.CALIBRATION),
        program=work.needs(layout.CALIBRATION, "program"),
        simulations=work.shares(layout.CALIBRATION),
    output:
        calibration=layout.CALIBRATION,
    log:
        layout.log_of("{study}/calibration-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    threads: work.threads(layout.CALIBRATION)
    run:
        work.run(steps.calibrate_model, input, output, log, wildcards, threads)
