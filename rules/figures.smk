rule draw_figure:
    """One figure and its vector twin."""
    input:
        study=work.study(layout.FIGURE),
        results=work.needs(layout.FIGURE, "results"),
    output:
        png=layout.FIGURE,
        pdf=layout.VECTOR,
    log:
        layout.LOGS + "/{study}/draw_figure-{figure}.log",
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.draw_figure, input, output, log, wildcards)
