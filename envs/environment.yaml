# What the jobs import, for `snakemake --sdm conda`. Snakemake and spectrisk come from the caller.
name: spectrisk
channels:
  - conda-forge
dependencies:
  - python=3.12
  - cvxpy=1.9
  - matplotlib-base=3.11
  - numba=0.68
  - numpy=2.5
  - pandas=3.0
  - psutil
  - pyarrow=25
  - pydantic=2.14
  - pyyaml=6
  - scikit-learn=1.9
  - scipy=1.18
  - tqdm
  - pip
  - pip:
      - chardet==7.8.0
      - clevercsv==0.8.5
      - daqp==0.12.1
