# What the report says of each result. Text is plain, apart from `code`.
#
# A result owns the claims whose ids match its patterns, and shows their figures. It is published if
# it names a `work`, and otherwise an extension. A claim that matches nothing is the user's own.

comparison: >-
  The comparison is with the slides of the authors' two talks and with the first paper's public
  notebooks, not with the papers' text. Of any other work, only quoted values are compared.

works:
  replica:
    title: Asymptotic errors for convex penalized linear regression beyond Gaussian matrices
    authors: C. Gerbelot, A. Abbara and F. Krzakala
    venue: COLT 2020
  lepskii:
    title: Simultaneous adaptation for several criteria using an extended Lepskii principle
    authors: G. Blanchard, with N. Mücke and P. Mathé
    venue: a talk of 19 November 2019
  logistic:
    title: A modern maximum-likelihood theory for high-dimensional logistic regression
    authors: P. Sur and E. J. Candès
    venue: PNAS, 2019

# Checks of our own numerics. These come before any result's patterns.
self_checks: ["*.solvers", "*.equation", "lepskii_replica.*.agrees"]

results:
  formula:
    work: replica
    source: the main result, and Figure 1, left
    title: The formula gives the LASSO's error
    statement: >-
      Two equations give the error of a penalized regression on a large, rotationally invariant
      design. The design enters only through its singular values, and those matter: Gaussian and
      orthogonal designs of one shape have different errors.
    code: [predict, solve]
    claims: [figure1_left.*]
    differences:
      - The notebooks leave scikit-learn's intercept on. The theorem has none, and neither do we.
      - The default scale has 2,000 draws, where the notebooks and the paper scale have 10,000.

  double_descent:
    work: replica
    source: Figure 1, right
    title: Double descent depends on the singular values
    statement: >-
      Under a weak penalty the error peaks where rows and columns are equally many, if the singular
      values then reach zero. A stronger penalty removes the peak, and the formula follows both.
    code: [predict]
    claims: [figure1_right.*]
    differences:
      - >-
        At λ₁ = 1e-4 the notebooks' coordinate descent stops early, with duality gaps of up to 0.3,
        which moves their points off the theory. Every solution here has a relative gap of at most
        1e-7.
      - Part of their λ₁ = 1e-4 curve has N = 100. Ours has N = 250 throughout.
      - >-
        Solved exactly, the error at λ₁ = 1e-4 and 0.85 ≤ α ≤ 1.15 is heavy-tailed, since it follows
        the smallest singular values. A mean with a standard error would mislead there, so the
        figure shows the median and the spread, and the agreement rule skips those points.
      - >-
        At λ₁ = 0.1 and α = 0.8, the mean of N = 250 lies about 3% above the formula, where the rule's
        term for a finite size allows 1.2%. The standard errors of 100 draws cover that. Those of
        more than about 1,000 would not, and the claim would then need a larger N.

  finite_size:
    work: replica
    source: the remark under Figure 1
    title: The formula is accurate at finite sizes
    statement: >-
      The formula is a limit, but a few hundred features already come close to it.
    code: [predict, solve]
    claims: [finite_size.*]
    differences:
      - >-
        The talk shows single sizes. We follow the gap from N = 25 to 2,000 and measure its rate. At
        the double-descent peak it closes far more slowly than elsewhere.

  generality:
    work: replica
    source: the main result
    title: It holds for other spectra, priors and penalties
    statement: >-
      The same equations hold for any bounded spectrum, any well-behaved law of the signal, and any
      convex, separable penalty.
    code: [ensembles, priors, penalties]
    claims: [gallery_*]
    differences:
      - >-
        The talk simulates the LASSO alone, so these cases are our choice. Two go past the theorem:
        the DCT design is not rotationally invariant, and one panel shows false discoveries.

  state_evolution:
    work: replica
    source: step (ii) of the proof
    title: VAMP follows its state evolution
    statement: >-
      The errors of VAMP's messages are Gaussian, so a scalar recursion gives its error at every
      iteration. That recursion's fixed point is the formula.
    code: [vamp.run, vamp.state_evolution]
    claims: [vamp_evolution.*]
    differences:
      - >-
        The slides call B₁ − x₀ and B₂ − x₀ Gaussian. It is B₁/A₁ − x₀ that is. B₂/A₂ − x₀ is a
        nonlinear function of x₀ and a Gaussian, and becomes Gaussian only in the design's singular
        basis.

  contraction:
    work: replica
    source: step (iii) of the proof, and Figure 2
    title: A large ridge term makes Oracle-VAMP converge
    statement: >-
      With its parameters held at the fixed point, VAMP's update has a known Lipschitz bound. A large
      enough λ₂ brings that bound below 1, and the iteration then converges to the minimizer.
    code: [vamp.oracle, vamp.lipschitz_bounds]
    claims: [oracle_vamp.bound.*, oracle_vamp.inequalities, oracle_vamp.converges, oracle_vamp.limit]
    differences:
      - >-
        Growth is slower. The same curves converge as in the published figure, but that one reaches
        about 1e61 after 25 steps at α = 0.1 and λ₂ = 0.05, and keeps growing at λ₂ = 0.2, where ours
        levels off. At the true fixed point the sharp bound for λ₂ = 0.05 is 3.8 a step, which allows
        a factor of 3e14 at most. The likely cause is that the notebooks take A₁ and A₂ from state
        evolution, which here ends in a 2-cycle between A₁ = 0.01 and 0.92, far from the fixed point
        at 0.044.
      - >-
        Divergence depends on the start. Where the bound is above 1, a run from B₂ = 0 usually ends
        in a bounded cycle, and one from a large B₂ grows at almost the sharp bound. We start from
        standard normal entries, and `start_scale` in the config changes that.
      - >-
        The slides' constant is an upper bound only where A₂ ≥ A₁, so we add a sharp one that always
        holds. At α = 0.1 it makes contraction certain from λ₂ = 0.36, where the slides' needs 6.4.

  continuation:
    work: replica
    source: the proof's final step
    title: The formula holds where Oracle-VAMP diverges
    statement: >-
      Both the formula and the minimizer are analytic in λ₂, so what is proved for a large λ₂ holds
      for every one.
    code: [predict]
    claims: [oracle_vamp.agrees, oracle_vamp.continuation]

  rates:
    work: lepskii
    source: slides 14 to 16
    title: One λ attains the rates in both norms
    statement: >-
      If the filter's qualification is at least r + ½, where r is the signal's smoothness, one choice
      of λ gives the theorem's rate in prediction and in reconstruction. A filter of lower
      qualification saturates.
    code: [spectral.a_priori, spectral.Filter, spectral.Path]
    claims: [lepskii_rates.*]
    differences:
      - >-
        The talk has no experiments, so the test beds for all of its results are ours. It gives upper
        bounds, and we test that the slopes equal them.
      - We read slide 16's λₙ with R² dividing σ², which is what balances the bound of slide 15.

  adaptation:
    work: lepskii
    source: slides 17 to 24
    title: The Lepskii rule adapts in both norms at once
    statement: >-
      From the data alone, the rule takes a λ that is nearly the best for prediction and for
      reconstruction. Cross-validation promises that for prediction only.
    code: [spectral.lepskii, spectral.literal, spectral.balance]
    claims: [lepskii_rules.*]
    differences:
      - >-
        The theorem's constants serve its proof. They leave no λ to choose below n ≈ 19,800, and
        above that they regularize far too much. What we call the Lepskii rule has the same form,
        with constants that we calibrated and an estimated noise level.
      - >-
        We read slide 21 with A = Rλʳ and S = σ√(N(λ)/(nλ)) + 1/(nλ), since √λ stands in front of
        both, and slide 23 with n dividing both terms of the grid's lower end.

  inverse:
    work: lepskii
    source: slides 4, 22 and 25
    title: Inverse learning, with an estimated dimension and noise level
    statement: >-
      Recovering f from noisy values of Af is a kernel regression. The sample's effective dimension
      is close to the true one for λ ≥ 1/n, and two half samples give the noise level.
    code: [spectral.Operator, spectral.effective_dimension, spectral.split_noise]
    claims: [lepskii_inverse.*]
    differences:
      - >-
        Slide 25 offers the split-sample estimate as an idea, without a guarantee. It is too large in
        small samples, 3.8 times the truth at n = 30 and 1.3 times at n = 60, so our default is an
        estimate from the residuals.

  logistic_bias:
    work: logistic
    source: the bias at N/M = 0.1 and 0.2
    title: Logistic regression overestimates its coefficients
    statement: >-
      With five rows for each feature, maximum likelihood makes the coefficients 1.5 times too large
      on average. The formula for general losses gives that factor.
    code: [predict, simulate, losses, channels]
    claims: [logistic_bias.*]
    differences:
      - Only their two values are compared, and those are quoted, not checked against the paper.
      - Our simulation has 100 features, where the bias is still about 1% above its limit.

  losses:
    title: The formula holds for classification and robust regression
    statement: >-
      With six equations in place of two, the formula covers any convex loss, on labels and under
      outliers. The design's singular values matter here too.
    code: [predict, simulate, losses, channels]
    claims: [classification_*, outliers.*]

  lepskii_on_replica:
    title: The Lepskii rule lands near the minimum of the replica curve
    statement: >-
      For ridge regression the formula gives the whole curve of errors, and the rule finds nearly its
      lowest point without knowing the prior or the noise level.
    code: [spectral.lepskii, predict]
    claims: [lepskii_replica.*]

  own_data:
    title: The error of a fit, from the data alone
    statement: >-
      On real designs, and knowing neither the prior nor the noise level, `ReplicaRegressor`
      estimates the error in its coefficients and on new rows, and its intervals cover.
    code: [ReplicaRegressor]
    claims: [own_data.*]

  planning:
    title: What is possible, and what more data would buy
    statement: >-
      The formula draws the LASSO's phase diagram and the least error of any estimator. Under a
      covariance it gives ridge's learning curve exactly, with the second talk's rates as its
      slopes. From one real sample, the same relation forecasts the error at four times the rows.
    code: [bayes_optimal, optimize, ensembles.Correlated, forecast]
    claims: [planning.*]
