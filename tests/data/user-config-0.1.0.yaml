# Changes as a user of 0.1.0 may have written them, to be merged over config.yaml.
only: sparsity,finite_size,lepskii_replica
agreement: {finite_size: 2}
limits: {memory_gb: 4}
experiments:
  figure1_right: null
  sparsity:
    title: The LASSO on ill-conditioned designs
    ensemble: geometric
    alpha: 0.8
    n_features: 200
    prior: gauss_bernoulli
    noise_variance: 0.01
    penalty: {kind: lasso, l1: 0.05}
    sweep: {parameter: prior.rho, values: {start: 0.05, stop: 0.6, count: 8}}
    compare: {parameter: ensemble.condition_number, values: [3, 30]}
    draws: {smoke: 20, default: 50}
    solver: native
studies:
  finite_size: {tolerances: {agreement: {standard_errors: 6}, solvers: 1e-2}}
  lepskii_replica: {draws: 50}
  own_data: {draws: 10, levels: [0.9]}
