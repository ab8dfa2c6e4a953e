#!/bin/bash
# Runs a protected program to its end, however often its time runs out:
#   sbatch --gpus=1 --time=4:00:00 job.sh ./sim input.dat
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# A job keeps its number when it is requeued.
export CUINT_DIR=$PWD/ckpt-$SLURM_JOB_ID
# USR1 comes before the time limit, and TERM with a preemption or scancel.
export CUINT_SIGNALS=USR1,TERM
# The log has what earlier attempts printed, but srun's pipe hides that.
export CUINT_OUTPUT=new

# Slurm requeues a preempted job by itself, and a cancelled one must stay so.
ended_by_slurm=false
trap 'ended_by_slurm=true' TERM

# Slurm may requeue a job that it has chosen to preempt even after its end. The
# checkpoint is gone by then, so the program would start over.
if [[ -e $CUINT_DIR.done ]]; then
  echo "This job has finished. To run it again, remove $CUINT_DIR.done." >&2
  exit 0
fi

srun "$@"
status=$?
((status != 0)) || touch "$CUINT_DIR.done"
if ((status == 85)) && ! $ended_by_slurm; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
