# For any scheduler with a submit command. Copy this folder, keep the line for your scheduler,
# add your account or queue to it, and run: stanmake run --profile FOLDER
executor: cluster-generic

# Slurm
cluster-generic-submit-cmd: sbatch --parsable --job-name={name} --cpus-per-task={threads} --mem={resources.mem_mb} --time={resources.runtime} --output=.snakemake/job-%j.log
# PBS
# cluster-generic-submit-cmd: qsub -V -l select=1:ncpus={threads}:mem={resources.mem_mb}mb -l walltime=00:{resources.runtime}:00 -j oe -o .snakemake/
# SGE
# cluster-generic-submit-cmd: qsub -terse -V -cwd -pe smp {threads} -l mem_free={resources.mem_mb}M -l h_rt=00:{resources.runtime}:00 -j y -o .snakemake/
# LSF
# cluster-generic-submit-cmd: sh -c 'bsub -n {threads} -M {resources.mem_mb}MB -W {resources.runtime} -o .snakemake/job-%J.log "$0" | tr -dc 0-9'

# scancel for Slurm, qdel for PBS and SGE, bkill for LSF.
cluster-generic-cancel-cmd: scancel

# Prints success, running or failed for a job's id. Other schedulers can drop this key, but a job
# that the scheduler kills then goes unnoticed: stop the run with Ctrl-C, and start it again.
# A job that Slurm has forgotten is judged by its files. No answer means that it is asked again.
cluster-generic-status-cmd: >-
  sh -c 'case $(squeue -h -t all -o %T -j "$0" 2>&1) in
  COMPLETED|*"Invalid job id"*) echo success;;
  BOOT_FAIL|CANCELLED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT) echo failed;;
  *) echo running;; esac'

jobs: 100
retries: 2
# The most CPUs that one job asks for. Lower it if your nodes have fewer.
max-threads: 8
latency-wait: 120
seconds-between-status-checks: 5

# A fit's diagnosis and checks share one job.
groups:
  sample: fit
  sensitivity: fit
  pointwise: fit
  checks: fit
