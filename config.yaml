# Every scientific parameter of the pipeline. docs/config.md is the reference.
# Any value may be given by scale, as in {smoke: 100, default: 2000, paper: 10000};
# a scale that is left out takes the default's value.

scale: default # smoke (a quick check), default (the committed figures) or paper (all its draws)
solver: cvxpy # cvxpy or native, for experiments that name no solver of their own
seed: 2020
# The figures to make; empty for all. The paper scale changes Figure 1 alone, so it makes only that.
only: {default: [], paper: [figure1]}
data_folder: . # where relative `file` paths start

limits: # a larger run is refused before any job starts
  memory_gb: 8 # of one job
  batches: 5000 # of one experiment

# A point agrees if |mean − theory| ≤ standard_errors × stderr + (finite_size / N) × theory.
agreement:
  standard_errors: 4
  finite_size: 3

cross_check: # cvxpy solves a sample of each native experiment again
  draws: 1 # the first draws, at every point
  max_features: 500 # larger points are left out, unless they are the experiment's smallest
  tolerance: 1e-3 # on ‖x̂_native − x̂_cvxpy‖ / ‖x̂_cvxpy − x₀‖

# Theory against simulation. Each experiment is one panel of the figure that it names.
experiments:
  figure1_left:
    figure: figure1
    panel: left
    title: Tuning the LASSO, 200 × 100
    ensemble: gaussian
    alpha: 2 # M/N
    n_features: 100 # N
    prior: &sparse {kind: gauss_bernoulli, rho: 0.3} # N(0, 1) with probability rho, else 0
    noise_variance: 0.01 # Δ
    penalty: elastic_net
    sweep:
      parameter: penalty.l1
      values: {start: 0.01, stop: 0.1, count: {smoke: 4, default: 10}}
    compare: {parameter: ensemble, values: [gaussian, orthogonal]}
    draws: {smoke: 100, default: 2000, paper: 10000}
    finite_size_factor: 0.66 # on the rule's 3/N: the largest bias here is 1.9/N
    control: gaussian # this ensemble's formula must be rejected on the other's draws

  figure1_right:
    figure: figure1
    panel: right
    title: Double descent, uniform singular values
    ensemble: uniform # singular values uniform on [(1 − α)², (1 + α)²]
    n_features: {smoke: 150, default: 250}
    prior: *sparse
    noise_variance: 0.05
    penalty: elastic_net
    sweep:
      parameter: alpha
      values: {start: 0.5, stop: 3, count: {smoke: 6, default: 50}}
    compare: {parameter: penalty.l1, values: [1e-4, 0.1]}
    draws: {smoke: 60, default: 100}
    # The error is heavy-tailed here: these points show their spread, and the rule skips them.
    exempt: {alpha: [0.85, 1.15], penalty.l1: [1e-4, 1e-4]}
    # Only this series rises to `height` times its value at the ends of the sweep.
    peak: {series: [1e-4], between: [0.85, 1.15], height: 1.5}

  gallery_geometric:
    <<: &gallery
      figure: gallery
      solver: native
      n_features: {smoke: 60, default: 200}
      draws: {smoke: 30, default: 60}
    title: Geometric, sparse, LASSO
    draws: &cheap_draws {smoke: 30, default: 180}
    ensemble: geometric
    prior: *sparse
    noise_variance: 0.01
    penalty: {kind: lasso, l1: 0.02}
    sweep:
      parameter: ensemble.condition_number
      values: {start: 1, stop: 1e6, count: &gallery_points {smoke: 3, default: 5}}
      log: true
    compare: {parameter: alpha, values: [0.6, 2]}
    # Next to the LASSO's phase transition, the mean at N = 200 is still well above its limit.
    exempt: {alpha: [0.6, 0.6], ensemble.condition_number: [1, 1]}

  gallery_product:
    <<: *gallery
    title: Product, Laplace, Huber
    draws: {smoke: 30, default: 80}
    ensemble: gaussian_product
    prior: {kind: bernoulli_laplace, rho: 0.3}
    noise_variance: 0.05
    penalty: {kind: huber, delta: 0.1}
    sweep:
      parameter: penalty.strength
      values: {start: 0.1, stop: 10, count: *gallery_points}
      log: true
    compare: {parameter: alpha, values: [0.8, 2]}

  gallery_beta:
    <<: *gallery
    title: Beta law, mixture, power
    ensemble: {kind: singular_law, law: beta, a: 2, b: 2, scale: 2} # scipy.stats' names
    prior: {kind: gaussian_mixture, weights: [0.7, 0.2, 0.1], means: [0, 1, -2], variances: [0, 0.1, 0.5]}
    noise_variance: 0.05
    penalty: {kind: power, strength: 0.08}
    sweep:
      parameter: penalty.p
      values: {start: 1, stop: 2.5, count: *gallery_points}
    compare: {parameter: alpha, values: [0.7, 1.5]}

  gallery_dct:
    <<: *gallery
    title: DCT, Rademacher, box
    draws: {smoke: 30, default: 100}
    ensemble: dct
    prior: rademacher
    penalty: {kind: box, low: -1, high: 1}
    sweep:
      parameter: noise_variance
      values: {start: 0.003, stop: 0.3, count: 3}
      log: true
    compare: {parameter: alpha, values: [0.8, 1.5]}

  gallery_empirical:
    <<: *gallery
    title: Lists of values, non-negative
    draws: *cheap_draws
    ensemble: {kind: empirical, singular_values: [0.3, 1, 1, 1, 2]}
    prior: {kind: empirical, values: [0, 0, 0, 0, 0, 0, 0, 0.4, 1, 2.5]}
    noise_variance: 0.05
    penalty: {kind: non_negative_elastic_net, l2: 0.01}
    sweep:
      parameter: penalty.l1
      values: {start: 0.01, stop: 0.6, count: *gallery_points}
      log: true
    compare: {parameter: alpha, values: [0.6, 1.5]}
    quantity: false_discovery_rate

  gallery_descent:
    <<: *gallery
    title: Ridge and double descent
    ensemble: gaussian
    prior: *sparse
    noise_variance: 0.1
    penalty: {kind: ridge, l2: 0.005}
    sweep:
      parameter: alpha
      values: {start: 0.4, stop: 2.8, count: {smoke: 5, default: 9}}
    compare: {parameter: ensemble, values: [gaussian, orthogonal]}
    peak: {series: [gaussian], between: [0.85, 1.15], height: 1.5}

  classification_gaussian: &classification
    <<: &losses
      figure: losses
      solver: native
      unit_rows: true # a row's mean squared length is 1, so more rows are more of the same
      n_features: {smoke: 40, default: 100}
      prior: {kind: gauss_bernoulli, rho: 1}
      draws: {smoke: 15, default: 100}
    title: Classification, Gaussian design
    ensemble: gaussian
    channel: sign
    penalty: {kind: ridge, l2: 0.05}
    sweep: {parameter: alpha, values: {smoke: [1, 3], default: [0.5, 1, 2, 3, 4.5, 6]}}
    compare: {parameter: loss, values: [squared, logistic, hinge]}
    quantity: test_error
    cross_check_at: {smoke: [1], default: [1, 3]}
    finite_size_factor: 0.5 # the bias here is about 1/N

  classification_geometric:
    <<: *classification
    title: Classification, condition number 30
    ensemble: {kind: geometric, condition_number: 30}
    control: gaussian

  logistic_bias:
    <<: *losses
    title: The bias of logistic regression
    ensemble: gaussian
    prior: {kind: gauss_bernoulli, rho: 1, variance: 5} # the variance of the true log-odds
    channel: logistic
    loss: logistic
    penalty: {kind: ridge, l2: 0} # maximum likelihood, which needs α > 3 or so
    sweep: {parameter: alpha, values: {smoke: [5, 10], default: [5, 6, 7.5, 10, 14, 20]}, log: true}
    n_features: 100
    quantity: inflation
    cross_check_at: [5]
    published: {source: Sur and Candès, points: [[5, 1.499], [10, 1.1678]], tolerance: 4e-4}

  outliers:
    <<: *losses
    title: Regression with outliers, α = 4
    ensemble: orthogonal
    alpha: 4
    channel: {kind: noise_mixture, weights: [0.9, 0.1], variances: [0.1, 25]}
    penalty: {kind: ridge, l2: 0.3}
    sweep:
      parameter: channel.weights.1 # the share of outliers
      values: {start: 0.05, stop: 0.3, count: {smoke: 2, default: 6}}
      label: share of outliers
    compare: {parameter: loss, values: [squared, huber, absolute]}
    control: {parameter: loss, value: squared}
    cross_check_at: [0.3]

# The other figures. `tolerances` decide their claims, and changing one repeats no draw.
# `agreement` and `cross_check.tolerance` hold here too.
studies:
  oracle_vamp: # Figure 2, on Gaussian designs
    shapes: # (M, N)
      smoke: [[30, 150], [60, 30]]
      default: [[100, 1000], [100, 500], [100, 200], [100, 100], [200, 100]]
    rho: 0.3
    noise_variance: 0.01
    l1: 0.1
    l2_values: # where rates and errors are measured
      smoke: [0.01, 0.05, 0.2, 0.3, 2]
      default: [0.001, 0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5]
    l2_traced: [0.05, 0.2, 0.3] # one panel of convergence each
    start_scale: 1 # the first B₂ has independent normal entries of this standard deviation
    traced_iterations: 25
    max_iterations: 80 # the observed rate is taken over the later half of a run
    draws: {smoke: 20, default: 30}
    # The errors are those of exact solutions, at a multiple of each shape with at least this N.
    # At 100 × 100 the finite-size bias alone would be 7%.
    solved_features: {smoke: 100, default: 300}
    errors_per_draw: {smoke: 1, default: 2}
    cvxpy_draws: 1 # the first draws, which cvxpy solves too
    tolerances:
      limit: 1e-6 # between Oracle-VAMP's limit and cvxpy's solution, in any coordinate

  vamp_evolution:
    models:
      Gaussian_LASSO:
        <<: &vamp_model {n_features: {smoke: 150, default: 500}, noise_variance: 0.01}
        ensemble: gaussian
        alpha: 0.7
        prior: *sparse
        penalty: {kind: lasso, l1: 0.05}
      geometric_Huber:
        <<: *vamp_model
        ensemble: {kind: geometric, condition_number: 100}
        alpha: 1.5
        prior: {kind: bernoulli_laplace, rho: 0.3}
        penalty: {kind: huber, strength: 0.5, delta: 0.05}
      DCT_box:
        <<: *vamp_model
        ensemble: dct
        alpha: 0.8
        prior: rademacher
        penalty: box
    iterations: 10
    errors_per_draw: {smoke: 1, default: 3} # further problems, which give the errors
    shown_iteration: 3 # whose messages get a histogram
    draws: {smoke: 25, default: 40}
    tolerances:
      gaussianity: 0.015 # largest distance between distribution functions
      fixed_point: 1e-6 # between state evolution's limit and the formula, relative

  bayes_vamp:
    draws: {smoke: 4, default: 8}
    curve_points: {smoke: 6, default: 80}
    sensing: # a Gauss-Bernoulli signal; VAMP is told neither the prior nor the noise
      rho: 0.15
      noise_variance: 1e-4
      n_features: {smoke: 4096, default: 16384}
      alpha: {smoke: [0.2, 0.5], default: [0.15, 0.2, 0.25, 0.35, 0.42, 0.55]}
    perceptron: # the signs of a Gaussian teacher, on Gaussian rows
      n_features: {smoke: 100, default: 400}
      alpha: {smoke: [1, 3], default: [0.5, 1, 1.5, 2, 3]}
    photograph:
      pooled: {smoke: 4, default: 2} # pixels a side that are averaged, of 360
      alpha: 0.333 # measurements for each pixel
      blur: 1.5 # the deviation of the Gaussian kernel, in pixels
      noise_std: 0.003 # on a grey scale from 0 to 1
      seed: 2020
    tolerances:
      thresholds: 0.001 # in α
      estimate: 0.25 # the relative miss of VAMP's own estimate on the photograph
      lepskii: 1.2 # its error over the best λ's

  finite_size: # with the native solver
    cases: # `sizes` are pairs of N and the number of problems of that size in each draw
      Gaussian:
        model: &left_panel
          {ensemble: gaussian, alpha: 2, prior: *sparse, noise_variance: 0.01, penalty: {kind: lasso, l1: 0.05}}
        sizes:
          smoke: &smoke_sizes [[25, 30], [200, 4]]
          default: [[25, 400], [50, 300], [100, 200], [200, 60], [500, 10], [1000, 3], [2000, 1]]
      orthogonal:
        model: {<<: *left_panel, ensemble: orthogonal}
        sizes:
          smoke: *smoke_sizes
          default: [[25, 400], [50, 300], [100, 200], [200, 50], [500, 6], [1000, 1]]
      peak:
        peak: true # heavy-tailed, so the agreement rule does not apply
        model: {ensemble: uniform, alpha: 1, prior: *sparse, noise_variance: 0.05, penalty: {kind: lasso, l1: 1e-4}}
        sizes:
          smoke: *smoke_sizes
          default: [[25, 100], [50, 100], [100, 50], [200, 20], [500, 5], [1000, 2], [2000, 1]]
    draws: {smoke: 10, default: 20}
    cross_check_max_features: 200
    tolerances:
      spread_slope: 0.05 # on the exponent −1/2
      peak_shrinkage: 0.4 # the gap at the largest N over that at the smallest

  # Both errors against n, on X = Σ ±√μᵢ eᵢ with μᵢ ∝ i^(−1/s) and f = Σʳh.
  lepskii_rates:
    draws: {smoke: 8, default: 300}
    s: 0.5
    noise_std: 0.05 # less noise needs larger samples: see lepskii_theorem
    n_features: 128
    n_samples: [512, 1024, 2048, 4096, 8192, 16384]
    cases: # a column each; a filter saturates if its qualification is below r + ½
      - {filter: landweber, r: 0.5}
      - {filter: landweber, r: 1.0}
      - {filter: tikhonov, r: 2.0}
    tolerances:
      # |fitted slope − exponent|, at most. A saturated exponent within twice this of the theorem's
      # cannot be told from it, and stays untested.
      slope: 0.05
      saturation: 0.2 # how far λₙ's saturated slope lies above the theorem's, at least

  # The talk's own statements, with Landweber's filter. A sample is drawn through Σ̂ and Xᵀy, so
  # its cost does not grow with n. The claimed slopes start at `fitted_from`. From there on the
  # effective dimension must be well above 1 and well below n_features, or the slopes bend.
  lepskii_theorem:
    draws: {smoke: 3, default: 60}
    low_noise: # the model of lepskii_rates, at its sample sizes and far beyond
      s: 0.5
      r: [1.0]
      noise_std: 0.01
      n_features: 256
      n_samples: [512, 1600, 5000, 16384, 1e5, 1e6, 1e7, 1e8]
      fitted_from: 1e5
    rule: # those of slides 19 and 23
      draws: {smoke: 1, default: 8}
      s: 0.33
      r: [0.5, 1.0]
      noise_std: 0.05
      n_features: 256
      n_samples: [1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13]
      fitted_from: 1e8 # the rule's grid no longer holds λ back
      eta: 0.1
      q: 1.25 # the grid's ratio
      c: 1.0
    tolerances:
      slope: 0.03 # |fitted slope − exponent|, at most
      constant: 2 # slide 18's C, at most: the filter's D + E, which bounds its noise term

  # Every rule against the oracle, pooled over the test beds and sample sizes.
  lepskii_rules:
    draws: {smoke: 8, default: 250}
    filter: landweber
    beds: # design: signs or sobolev; smoothness r; eigenvalues fall as i^(−1/s)
      - {design: signs, r: 0.35, s: 0.45}
      - {design: signs, r: 0.75, s: 0.55}
      - {design: sobolev, r: 0.6, s: 0.45}
    noise_std: 0.03
    n_features: 100
    n_samples: [400, 1500]
    # The published rule, for comparison, on the first bed. Its grid is empty below n ≈ 20,000.
    literal: {n_samples: 100000, n_features: 50, eta: 0.1, q: 2.0, c: 1.0, draws: 25}
    tolerances: # the practical rule's squared error over the oracle's, at most
      prediction:
        median: 1.2
        q90: 2.0
      reconstruction:
        median: 1.1
        q90: 1.6
      # Cross-validation's 90th percentile in reconstruction over the rule's, at least.
      gain_over_validation: 1.25

  # Numerical differentiation: Y = ∫₀ˣ f + noise, with x uniform on [0, 1].
  lepskii_inverse:
    draws: {smoke: 8, default: 300}
    amplitudes: [1.0, 0.0, -0.8, 0.5] # f(u) = Σ aᵢ cos((i − ½)πu)
    noise_std: 0.02
    n_samples: [30, 60, 120, 240] # the claims are about the largest
    grid_points: 60 # where f is compared with its estimate
    lambdas: [1.0e-5, 3.0e-5, 1.0e-4, 3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2, 3.0e-2, 0.1, 0.3, 1.0]
    tolerances:
      reconstruction: 0.02 # mean of ‖f̂ − f‖²/‖f‖²
      noise_bias: 0.05 # relative, beyond the standard errors
      dimension: 0.05 # likewise, at the worst λ ≥ 1/n
      dimension_factor: 1.2 # between it and the true one, at the 10th and the 90th percentile
      standard_errors: 3

  # Ridge on two rotationally invariant designs: the Lepskii rule on the replica curve.
  lepskii_replica:
    draws: {smoke: 12, default: 400}
    alpha: 2.0
    condition_number: 30.0 # of the second design, whose singular values fall geometrically
    rho: 0.3
    noise_variance: 0.05
    n_features: 150
    l2: [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0] # simulated penalties; the curve spans them
    curve_points: 50
    tolerances:
      # The formula's mean at the rule's penalty over its least value, at most.
      regret: 1.25

  # ReplicaRegressor on planted signals and real responses, knowing neither prior nor noise level.
  own_data:
    draws: {smoke: 2, default: 20}
    n_features: {smoke: 100, default: 300} # of the drawn designs
    prior: {kind: gauss_bernoulli, rho: 0.2}
    signal_to_noise: [10, 100] # the power of Fx₀ over the noise variance; a fit for each
    designs: # rows of scikit-learn's data, or drawn designs whose neighbours may be correlated
      breast_cancer: {data: breast_cancer, rows: 300, products: true}
      diabetes: {data: diabetes, rows: 150, products: true}
      digits: {data: digits, rows: 600}
      gaussian: {ensemble: gaussian, alpha: 0.7}
      ill-conditioned: {ensemble: {kind: geometric, condition_number: 50}, alpha: 0.8}
      correlated_rows: {ensemble: gaussian, alpha: 0.7, row_correlation: 0.8}
      correlated_columns: {ensemble: gaussian, alpha: 0.7, column_correlation: 0.9}
    levels: [0.5, 0.8, 0.95, 0.99] # of the confidence intervals
    folds: 5
    shown_draws: 15 # in the scatter plot
    tolerances:
      accepted: 0.95 # share of fits with an estimate, at least
      within_two: 0.85 # share of fits, at least
      interval: 0.06 # |share of fits in mse_interval_ − 0.9|
      coverage: 0.02 # level − coverage, at any level
      nonzero_coverage: 0.85 # on each design, at least
      false_discoveries: 0.1 # on each design
      test_error: 1.2 # the factor between estimate and truth, on each set
      prediction_interval: 0.03 # |coverage − 0.9|, on each set
      estimate: 0.15 # median |mse_ / true error − 1|, on invariant designs
      bias: 0.07 # |median of mse_ / true error − 1|, likewise

  # Before the data are in. Each of the first four entries is one panel.
  planning:
    draws: {smoke: 10, default: 50}
    phase: # noiseless recovery of a Gauss-Bernoulli signal
      grid_points: {smoke: 6, default: 40} # in ρ and in α
      n_features: {smoke: 60, default: 300}
      rho: [0.1, 0.3, 0.5] # each is solved on both sides of Donoho and Tanner's line
      margin: 0.12 # from that line, in α
    limit: # rows keep their size
      rho: 0.2
      noise_variance: 1e-5
      n_features: {smoke: 100, default: 300}
      alpha: [0.2, 0.3, 0.8, 1.5, 3] # simulated; the curves span them
      curve_points: {smoke: 12, default: 120}
    rates: # Gaussian rows with the eigenvalues and the signal of lepskii_rates
      r: [0.25, 1.0] # ridge saturates above ½
      s: 0.5
      noise_variance: 0.01
      n_features: 400
      n_samples: {smoke: [100], default: [100, 250, 700, 2000]} # simulated
      largest: 1000000 # where the formula's curve ends, and its slope is taken
      noise_draws: {smoke: 2, default: 8} # on each design
    forecast: # the rows that it sees
      smoke: {diabetes: 88}
      default: {breast_cancer: 113, diabetes: 88, digits: 200}
    tolerances:
      boundary: 0.001 # in α
      recovery: 0.15 # the share of draws on the wrong side, at any point
      slope: 0.02
      lepskii: 2.0 # its error over the best λ's
      forecast: 0.08 # mean relative miss at four times the rows
      coverage: 0.8 # at least

  real_rows:
    draws: {smoke: 10, default: 80}
    toeplitz: # the LASSO, where columns i and j have the correlation c^|i − j|
      correlations: [0, 0.7, 0.9]
      n_features: {smoke: 60, default: 200}
      alpha: 1.5
      rho: 0.2
      noise_variance: 0.02
      l1: {smoke: [0.03, 0.3], default: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64]}
    features: # ridge on tanh features, for the labels of a linear teacher
      n_samples: {smoke: 60, default: 200}
      n_inputs: {smoke: 20, default: 70}
      n_features: {smoke: [25, 60, 150], default: [40, 70, 110, 160, 200, 260, 400]}
      l2: 0.001
    real: # logistic ridge on standardized columns
      n_samples:
        smoke: {breast_cancer: [40, 160]}
        default: {breast_cancer: [25, 50, 100, 200, 400], digits: [50, 100, 200, 400, 800]}
      l2: 3
      refits: {smoke: 1, default: 2} # in each draw
    tolerances:
      miss: 0.03 # the median over the real points
      peak: 1.2 # at least, over the least error on either side
