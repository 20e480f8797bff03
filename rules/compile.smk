rule compile_model:
    """One executable for each distinct Stan program, from the shared cache if it is there."""
    input:
        study=work.study(layout.PROGRAM),
    output:
        program=layout.PROGRAM,
    log:
        layout.log_of("{study}/compile_model-{program}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
        program="[0-9a-f]+",
    priority: 30
    localrule: True
    threads: work.compiler_threads
    run:
        work.run(steps.compile_model, input, output, log, wildcards)
