rule write_table:
    """The prepared data, or one table of results, at full precision."""
    input:
        study=work.study(layout.TABLE),
        results=work.needs(layout.TABLE, "results"),
    output:
        table=layout.TABLE,
    log:
        layout.log_of("{study}/write_table-{table}"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
        table="data|tables/[^/]+",
    localrule: True
    run:
        work.run(steps.write_table, input, output, log, wildcards)


rule write_report:
    """One page that works offline."""
    input:
        study=work.study(layout.REPORT),
        results=work.needs(layout.REPORT, "results"),
        tables=work.needs(layout.REPORT, "tables"),
        figures=work.needs(layout.REPORT, "figures"),
    output:
        report=layout.REPORT,
    log:
        layout.log_of("{study}/write_report"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.write_report, input, output, log, wildcards)


rule write_word:
    """The results and the methods, for a study that exports word."""
    input:
        study=work.study(layout.WORD),
        results=work.needs(layout.WORD, "results"),
    output:
        word=layout.WORD,
    log:
        layout.log_of("{study}/write_word"),
    wildcard_constraints:
        study=work.outline.study_pattern(),
    localrule: True
    run:
        work.run(steps.write_word, input, output, log, wildcards)


rule refuse_failed_fits:
    """Asked for only once a fit has failed, so that the next run does not pass either."""
    output:
        layout.VERDICT,
    log:
        layout.log_of("refuse_failed_fits"),
    localrule: True
    run:
        work.refuse_failed_fits(log)
