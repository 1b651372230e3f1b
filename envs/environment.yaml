# What the jobs import, for `snakemake --sdm conda`. Snakemake and spectrisk come from the caller.
name: spectrisk
channels:
  - conda-forge
dependencies:
  - python=3.12
  - jinja2=3.1
  - matplotlib-base=3.11
  - numba=0.68
  - numpy=2.5
  - pandas=3.0
  - psutil=7
  - pyarrow=25
  - pydantic=2.14
  - pyyaml=6
  - scikit-learn=1.9
  - scipy=1.18
  - tqdm>=4.66
  - pip
  - pip: # conda-forge lacks these, or has them below the floors in pyproject.toml
      - chardet==7.8.0
      - clevercsv==0.8.5
      - cvxpy==1.10.0
      - daqp==0.12.1
      - python-calamine==0.12.0
