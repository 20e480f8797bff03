"""What the Snakemake rules call: plans, the steps that jobs take, and the folders they fill."""
