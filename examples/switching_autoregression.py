"""The US federal funds rate, as an autoregression that switches between a calm and a turbulent regime."""

import hmm_engine as he

rates = he.datasets.fedfunds()
LAGS = ["lag(rate)", "lag(rate, 2)", "lag(rate, 3)", "lag(rate, 4)"]
longest = he.HMM(he.Gaussian(f"rate ~ {' + '.join(LAGS)}", by_state=True), states=2, initial="stationary")

# A shorter order fixes the later slopes at 0, so that every fit conditions on the same first four quarters.
fits = {
    f"AR({order})": longest.replace(constraints=[f"rate.{lag}[*] = 0" for lag in LAGS[order:]]).fit(rates)
    for order in (1, 2, 3, 4)
}
table = he.compare(fits)
print(table[["loglik", "n_params", "aic", "bic"]].round(2))
print(f"BIC chooses {table['bic'].idxmin()}\n")

fit = fits[table["bic"].idxmin()]
print(fit.summary())

turbulent = fit.params.filter(like="rate.sd").argmax()
chance = fit.smooth(rates).iloc[:, turbulent].droplevel(0)
print("\nThe share of each decade spent in the turbulent regime:")
print(chance.groupby(chance.index.year // 10 * 10).mean().round(2).to_string())
print("\nThe next four quarters:")
print(fit.forecast(rates, steps=4).round(2))
