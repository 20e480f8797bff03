rule sample:
    """Run the chains of a model that the store lacks, diagnose them, and apply remedies."""
    input:
        study=work.study(layout.DRAWS),
        program=work.needs(layout.DRAWS, "program"),
        chains=work.shares(layout.DRAWS),
    output:
        draws=layout.DRAWS,
        faults=layout.faults_of(layout.DRAWS),
    log:
        layout.log_of("{study}/sample-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    priority: 20
    threads: work.threads(layout.DRAWS)
    resources:
        **work.resources(layout.DRAWS),
    run:
        work.run(steps.sample, input, output, log, wildcards, threads)


rule chain:
    """On a cluster: one chain of a first attempt, left in the store."""
    input:
        study=work.study(layout.CHAIN),
        program=work.needs(layout.CHAIN, "program"),
    output:
        done=layout.CHAIN,
    log:
        layout.log_of("{study}/chain-{fit}-{number}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    threads: work.threads(layout.CHAIN)
    resources:
        **work.resources(layout.CHAIN),
    run:
        work.run(steps.sample_chain, input, output, log, wildcards, threads)


rule save_fit:
    """The draws, for ArviZ, with what it takes to predict from them."""
    input:
        study=work.study(layout.FIT_FILE),
        draws=work.needs(layout.FIT_FILE, "fit"),
    output:
        fit=layout.FIT_FILE,
    log:
        layout.log_of("{study}/save_fit-{fit}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.save_fit, input, output, log, wildcards)
