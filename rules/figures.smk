rule draw_figure:
    """One figure, its vector twin and its numbers."""
    input:
        study=work.study(layout.FIGURE),
        results=work.needs(layout.FIGURE, "results"),
    output:
        png=layout.FIGURE,
        pdf=layout.VECTOR,
        csv=layout.FIGURE_TABLE,
    log:
        layout.log_of("{study}/draw_figure-{figure}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.draw_figure, input, output, log, wildcards)


rule draw_svg:
    """One figure with editable text, for a study that exports svg."""
    input:
        study=work.study(layout.SVG),
        results=work.needs(layout.SVG, "results"),
    output:
        svg=layout.SVG,
    log:
        layout.log_of("{study}/draw_svg-{figure}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.draw_figure, input, output, log, wildcards)
