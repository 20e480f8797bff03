rule compile_model:
    """One executable for each distinct Stan program, from the shared cache if it is there."""
    input:
        study=work.study(layout.PROGRAM),
    output:
        program=layout.PROGRAM,
    log:
        layout.LOGS + "/compile_model-{program}.log",
    wildcard_constraints:
        program="[0-9a-f]+",
    priority: 30
    localrule: True
    run:
        work.run(steps.compile_model, input, output, log, wildcards)
