# stanmake run --profile slurm
# Rules ask for their own memory and time, and for twice as much on each retry.
executor: slurm
jobs: 100
retries: 2
# The most CPUs that one job asks for. Lower it if your nodes have fewer.
max-threads: 8

# To set these for good, copy this folder and give its path to --profile.
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition

# Seconds to wait for a file to show on a slow shared file system.
latency-wait: 120

# The default, sacct, hangs without an accounting database and on a cancelled job.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
slurm-keep-successful-logs: true

# A fit's diagnosis and checks share one job.
groups:
  sample: fit
  sensitivity: fit
  pointwise: fit
  checks: fit
