import numpy as np
from types import SimpleNamespace as Posterior
from spectrisk.vamp.iteration import *
from spectrisk.vamp.learning import *

def bayes(F, y, prior=None, noise_variance=None, tol=1e-2, maxit=500, x0=None):
    F, y = checked_problem(F, y)
    n = F.shape[1]
    power = y @ y / np.sum(F.s**2)
    least = 1e-18 * np.mean(y**2)
    linear = LearningRegression(F, y, np.mean(y**2) * P["start"], least) if noise_variance is None else Regression(F, y, 1 / max(noise_variance, least))
    learn = prior is None
    variance = fit = None; settled = False
    def denoise(r, tau):
        nonlocal prior, variance, fit
        if learn:
            fit = Message(r, tau, linear.trust(s.A2) if noise_variance is None else 1e12).best_fit(fit, settled or it.bit_count() == 1)
            prior, tau = fit.prior, fit.tau; s.A1 = 1 / tau
        x, variance = prior.posterior(r, tau)
        return x, variance.mean() / tau
    mean = prior.weights @ prior.means if prior else 0.0; old = 0
    s = Iteration(linear, denoise, None, np.full(n, mean), 1 / (prior.second_moment - mean**2 if prior else power * (1 - P["start"])))
    damping, last, lastA = 0.0, np.inf, 0
    for it in range(1, maxit):
        if not s.estimate(): break
        gap = np.mean((s.x - old) ** 2) / (1 - damping) ** 2; old = s.x
        rel = gap * s.A1 / max(s.slope, 1e-4)
        if x0 is not None: print(it, "err %.3g rep %.3g tau %.3g true %.3g noise %.3g rel %.2g damp %.2f" % (np.mean((s.x-x0)**2), variance.mean(), 1/s.A1, np.mean((s.r1-x0)**2), 1/linear.weight, rel**.5, damping), prior)
        was, settled = settled, rel < tol**2 and abs(lastA / s.A1 - 1) < tol * (1 - damping)
        if was and settled:
            return Posterior(x=s.x, mse=variance.mean(), prior=prior, noise=1 / linear.weight, it=it, ok=True)
        damping = min(1 - (1 - damping) * 0.7, 0.9) if gap > last and not was else damping * 0.9
        last, lastA = gap, s.A1
        s.answer(damping, damping)
    return Posterior(x=s.x, mse=variance.mean(), prior=prior, noise=1 / linear.weight, it=it, ok=False)
