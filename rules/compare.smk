rule pointwise:
    """Each row's log-likelihood, and its approximate leave-one-out score."""
    input:
        study=work.study(layout.POINTWISE),
        draws=work.needs(layout.POINTWISE, "fit"),
    output:
        pointwise=layout.POINTWISE,
    log:
        layout.log_of("{study}/pointwise-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    priority: 10
    threads: work.threads(layout.POINTWISE)
    resources:
        **work.resources(layout.POINTWISE),
    run:
        work.run(steps.score_rows, input, output, log, wildcards, threads)


rule compare:
    """Score a model against the others, refitting it without rows, folds or groups as needed."""
    input:
        study=work.study(layout.SCORES),
        program=work.needs(layout.SCORES, "program"),
        draws=work.needs(layout.SCORES, "fit"),
        pointwise=work.needs(layout.SCORES, "pointwise"),
        rivals=work.needs(layout.SCORES, "rivals"),
        refits=work.shares(layout.SCORES),
    output:
        scores=layout.SCORES,
    log:
        layout.log_of("{study}/compare-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    priority: 10
    localrule: True
    threads: work.threads(layout.SCORES)
    run:
        work.run(steps.compare, input, output, log, wildcards, threads)


rule refit:
    """On a cluster: a share of the refits, folds or simulations, left in the store."""
    input:
        study=work.study(layout.REFITS),
        program=work.needs(layout.REFITS, "program"),
        draws=work.needs(layout.REFITS, "fit"),
        pointwise=work.needs(layout.REFITS, "pointwise"),
        rivals=work.needs(layout.REFITS, "rivals"),
    output:
        done=layout.REFITS,
    log:
        layout.log_of("{study}/refit-{fit}-{method}-{number}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    threads: work.threads(layout.REFITS)
    resources:
        **work.resources(layout.REFITS),
    run:
        work.run(steps.refit_share, input, output, log, wildcards, threads)
