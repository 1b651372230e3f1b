# snakemake --profile workflow/profiles/slurm
# Each rule sets its own memory and run time. docs/running.md says how to name a partition or account.
executor: slurm
jobs: 8 # each holds up to 230 MB of matrices on the shared file system
local-cores: 1
latency-wait: 60
show-failed-logs: true
slurm-init-seconds-before-status-checks: 5
default-resources:
  mem_mb: 2000
  disk_mb: 1000
  runtime: 10
