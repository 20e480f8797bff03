#!/usr/bin/env bash
# Run a command against a throwaway Slurm cluster of two nodes, and exit with its status.
#
#     tests/cluster/slurm.sh COMMAND...
#
# Needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The nodes are node1
# and node2, with 2 CPUs each, in the partition main. COMMAND sees no network but loopback, and
# finds a line for each finished job, with its name and node, in the file $SLURM_JOB_LOG.
# $MIN_JOB_AGE is how many seconds a finished job is remembered: by default, a day.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "slurm.sh: $*" >&2
    exit 2
}

if [[ ${1-} != --isolated ]]; then
    (($#)) || fail "usage: slurm.sh COMMAND..."
    ((EUID == 0)) || fail "must run as root"
    for program in munged slurmctld slurmd sbatch unshare ip; do
        command -v "$program" >/dev/null || fail "$program is not installed"
    done
    exec unshare --mount --net --uts bash "$0" --isolated "$@"
fi
shift

state=$(mktemp -d /tmp/slurm.XXXXXX)
daemons=()
command_id=

start() {
    local name=$1
    shift
    # In a session of its own, so that Ctrl-C leaves the cluster up for COMMAND to cancel its jobs.
    setsid "$@" </dev/null >"$state/$name.log" 2>&1 &
    daemons+=($!)
}

within_ten_seconds() {
    local deadline=$((SECONDS + 10))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

both_nodes_idle() { [[ $(sinfo --noheader --format='%D %t') == "2 idle" ]]; }
queue_empty() { [[ -z $(squeue --noheader) ]]; }
ended() { ! kill -0 "$1"; }

end() {
    kill "$1" 2>/dev/null || return 0
    within_ten_seconds ended "$1" || kill -KILL "$1"
}

stop() {
    set +e
    trap '' INT TERM HUP
    [[ -z $command_id ]] || end "$command_id"
    # Jobs outlive their slurmd, so they go first.
    timeout 10 scancel --partition=main 2>/dev/null && within_ten_seconds queue_empty
    for ((last = ${#daemons[@]} - 1; last >= 0; last--)); do end "${daemons[last]}"; done
    rm -rf "$state"
}
trap stop EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

hostname localhost
ip link set lo up
# Slurm resolves with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo

mkdir "$state"/{etc,controller,node1,node2}
cat >"$state/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmctldPidFile=$state/controller.pid
SlurmdSpoolDir=$state/%n
SlurmdPidFile=$state/%n.pid
MailProg=/bin/true
JobCompType=jobcomp/filetxt
JobCompLoc=$state/jobs.log

# No cgroups, and nodes as declared below whatever the hardware.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
ReturnToService=2

# Without an accounting database, squeue is the only record of how a job ended.
MinJobAge=${MIN_JOB_AGE:-86400}
KillWait=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SelectType=select/cons_tres
# LLN picks the least loaded node, which spreads jobs over both.
SelectTypeParameters=CR_CPU,CR_LLN

NodeName=DEFAULT CPUs=2 RealMemory=64000
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822
PartitionName=main Nodes=node1,node2 Default=YES MaxTime=INFINITE State=UP
CONF
# Snakemake strips SLURM_CONF from its jobs, so their srun needs the config in the default place.
mount --bind "$state/etc" /etc/slurm
unset "${!SLURM_@}" "${!SBATCH_@}"

# munged wants every folder above its socket open to all.
chmod 755 "$state"
(umask 077 && head --bytes=128 /dev/urandom >"$state/munge.key")
start munged munged --foreground --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed"

report_logs() {
    tail --lines=20 "$state"/*.log >&2
    fail "the cluster did not start"
}
within_ten_seconds test -S "$state/munge.socket" || report_logs
start slurmctld slurmctld -D
start node1 slurmd -D -N node1
start node2 slurmd -D -N node2
within_ten_seconds both_nodes_idle || report_logs

# In the background, since bash puts off its traps while a foreground command runs.
SLURM_JOB_LOG=$state/jobs.log env --default-signal=INT,QUIT "$@" <&0 &
command_id=$!
status=0
wait "$command_id" || status=$?
command_id=
exit "$status"
