# Snakemake reads this folder only from beside the Snakefile.
# The first two let the same command finish a killed run; spectrisk.paper.run has the lock.
rerun-incomplete: true
nolock: true
scheduler: greedy # the jobs are alike, and the integer program would cost more than it saves
