checkpoint prepare_data:
    """Read and prepare a study's table, and build and check its models. The rest follows from it."""
    input:
        work.sources,
    output:
        study=directory(layout.PREPARED),
    log:
        layout.log_of("{study}/prepare_data"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    priority: 40
    localrule: True
    run:
        work.prepare(preparing.prepare_data, output, log, wildcards)
