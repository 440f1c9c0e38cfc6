"""Values that other packages computed, on data that are shipped or drawn here with NumPy alone.

Each number is the peer's output, rounded, from the version and call named above it.
Our fits use their default starts, and a tight `tol`, so that what is left of a difference is the peer's convergence.
"""

import numpy as np
import pandas as pd
import pytest

import hmm_engine as he

TOL = 1e-8


def drawn(units, length):
    """Three states that x pushes upwards, with a response of each kind. RandomState's stream is frozen."""
    random = np.random.RandomState(1)
    shape = (units, length)

    def pick(odds):
        return (random.rand(*odds.shape[:-1], 1) * odds.sum(-1, keepdims=True) > odds.cumsum(-1)).sum(-1)

    x, w = random.randn(2, *shape).round(2)
    z = random.randn(units, 1).round(2).repeat(length, axis=1)
    exposure = random.randint(1, 4, shape)
    state = np.empty(shape, int)
    state[:, 0] = pick(np.exp(0.5 * z[:, :1] * np.arange(3)))
    for t in range(1, length):
        state[:, t] = pick((1 + 5 * np.eye(3))[state[:, t - 1]] * np.exp(0.4 * x[:, [t]] * np.arange(3)))
    columns = {"id": np.indices(shape)[0], "t": np.indices(shape)[1], "x": x, "w": w, "z": z, "exposure": exposure}
    columns["a"] = pick((1 + 9 * np.eye(3))[state])
    columns["b"] = pick(np.array([[9, 1], [5, 5], [1, 9]])[state])
    columns["g"] = (3 * state + 0.3 * w + (0.6 + 0.2 * state) * random.randn(*shape)).round(2)
    columns["h"] = (-state + random.randn(*shape)).round(2)
    columns["n"] = random.poisson(np.array([1, 5, 13])[state] * np.exp(0.1 * w))
    columns["o"] = np.digitize(4 * state + w + random.logistic(size=shape), [0, 2.5, 5.5, 8])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def panel_of(units, length):
    return he.Panel(drawn(units, length), id="id", time="t")


@pytest.fixture(scope="module")
def short():
    return panel_of(400, 4)


@pytest.fixture(scope="module")
def long():
    return panel_of(40, 30)


def close(ours, theirs, within):
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=0, atol=within)


def named(values, *prefixes):
    return values[values.index.str.startswith(prefixes)]


def digest(path):
    """The sum of each state times its row number, which stands for a whole path."""
    return path.to_numpy() @ np.arange(len(path))


# hmmlearn 0.3.3, with 3 states, init_params="", implementation="scaling" and tol=-inf. At the values in `given` it
# ran score, predict_proba and predict, and from them fit, whose last step moved the log-likelihood by under 1e-11.
CHAIN = {"initial": [0.5, 0.3, 0.2], "transition": [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.13, 0.62]]}


def test_hmmlearn_categorical(long):
    # CategoricalHMM(n_iter=1000). Rounder probabilities make paths tie exactly, and either of those is right.
    model = he.HMM(he.Categorical("a"), 3)
    given = model.at(CHAIN | {"a": [[0.71, 0.19, 0.1], [0.17, 0.6, 0.23], [0.07, 0.14, 0.79]]})
    close(given.score(long), -1218.392225952, 1e-9)
    smoothed = given.smooth(long).iloc[[0, 620]]
    close(smoothed, [0.95986231, 0.02694711, 0.01319057, 0.08548179, 0.77101403, 0.14350418], 1e-8)
    path = given.decode(long)
    assert "".join(map(str, path.iloc[:60])) == "000022211111111100000000111111222000000000002222222221112222"
    assert digest(path) == 716294
    fit = model.fit(long, tol=TOL)
    close(fit.loglik, -1165.548586085, 1e-8)
    close(fit.initial, [0.22259994, 0.21990102, 0.55749904], 1e-8)
    close(fit.transition[:, :2], [0.71871373, 0.09191538, 0.09169898, 0.71846619, 0.12885667, 0.07232611], 1e-8)
    emissions = named(fit.params, "a[0", "a[2")
    close(emissions, [0.93257916, 0.03251006, 0.03491078, 0.11846074, 0.15051978, 0.73101948], 1e-8)


def test_hmmlearn_gaussian(long):
    # GaussianHMM(covariance_type="diag", covars_prior=0, min_covar=0, n_iter=200)
    model = he.HMM([he.Gaussian("g"), he.Gaussian("h")], 3)
    values = {"g.intercept": [1, 3, 5], "g.sd": [1, 2, 1.5], "h.intercept": [0, -1, -2], "h.sd": [1, 1.5, 2]}
    given = model.at(CHAIN | values)
    close(given.score(long), -4675.970199214, 1e-9)
    smoothed = given.smooth(long).iloc[[0, 620]]
    close(smoothed, [0.98736586, 0.01245397, 0.00018017, 0.01495819, 0.76454619, 0.22049562], 1e-8)
    path = given.decode(long)
    assert "".join(map(str, path.iloc[:60])) == "000000111111111000000111111111222200000000002222222222222222"
    assert digest(path) == 799119
    fit = model.fit(long, tol=TOL)
    close(fit.loglik, -4043.582752450, 1e-8)
    close(fit.initial, [0.32824997, 0.29098305, 0.38076697], 1e-8)
    close(fit.transition[:, :2], [0.7548853, 0.08958865, 0.1191895, 0.68855614, 0.13594689, 0.10950061], 1e-8)
    means = named(fit.params, "g.intercept", "h.intercept")
    close(means, [-0.05772296, 3.06750129, 6.09823694, -0.03918728, -1.03291182, -1.98326759], 1e-8)
    variances = named(fit.params, "g.sd", "h.sd") ** 2
    close(variances, [0.46702249, 0.57519409, 1.06676203, 1.01539942, 0.91026827, 1.10650195], 1e-8)


def test_hmmlearn_poisson(long):
    # PoissonHMM(n_iter=200)
    model = he.HMM(he.Poisson("n"), 3)
    given = model.at(CHAIN | {"n.intercept": np.log([2, 5, 10])})
    close(given.score(long), -3633.748536005, 1e-9)
    smoothed = given.smooth(long).iloc[[0, 620]]
    close(smoothed, [0.84842218, 0.12928838, 0.02228944, 0.01142785, 0.31816955, 0.67040261], 1e-8)
    path = given.decode(long)
    assert "".join(map(str, path.iloc[:60])) == "000000201111111100001112111111222200000000002222222221112222"
    assert digest(path) == 773528
    fit = model.fit(long, tol=TOL)
    close(fit.loglik, -3270.238596379, 1e-8)
    close(fit.initial, [0.336334, 0.27518923, 0.38847677], 1e-8)
    close(fit.transition[:, :2], [0.75203048, 0.10138111, 0.10419327, 0.68591509, 0.15115447, 0.10441519], 1e-8)
    close(np.exp(named(fit.params, "n.")), [1.01666515, 5.19111013, 13.32219386], 1e-8)


def test_statsmodels_markov_regression():
    # statsmodels 0.15.0: MarkovRegression(g, 3, switching_variance=True).fit(method="bfgs", gtol=1e-12,
    # cov_type="approx"), which ended at a score of 3e-7. It leaves out the moves into the last state.
    fit = he.HMM(he.Gaussian("g"), 3, initial="stationary").fit(panel_of(1, 400), tol=TOL)
    moves = [f"transition[{i},{j}]" for j in range(2) for i in range(3)]
    sd = named(fit.params, "g.sd")
    close(fit.loglik, -785.524397169, 1e-8)
    close(fit.params[moves], [0.65014774, 0.11155959, 0.10700063, 0.16420832, 0.7834216, 0.10146907], 1e-8)
    close(fit.se[moves], [0.04986714, 0.02748366, 0.02525262, 0.04052218, 0.03835254, 0.02869028], 1e-8)
    close(named(fit.params, "g.intercept"), [-0.07582477, 3.02696142, 5.92718597], 1e-8)
    close(named(fit.se, "g.intercept"), [0.07145377, 0.0832669, 0.09983538], 1e-8)
    close(sd**2, [0.44119528, 0.7811663, 1.19501622], 1e-8)
    close(2 * sd * fit.se[sd.index], [0.07025859, 0.11780146, 0.16625117], 1e-8)


# statsmodels 0.15.0, with fit(method="newton", tol=1e-12). The sandwich is from the same call with cov_type="cluster"
# and cov_kwds={"groups": id, "use_correction": False}.
def test_statsmodels_logit():
    # logit("union ~ married + educ")
    fit = he.HMM(he.Logit("union ~ married + educ"), 1).fit(he.datasets.union(), tol=TOL)
    close(fit.loglik, -2418.888047866, 1e-8)
    table = fit.table("sandwich").loc[named(fit.params, "union.").index]
    close(table["estimate"], [-1.11095923, 0.19613816, -0.00920287], 1e-8)
    close(fit.se[table.index], [0.24091901, 0.07078384, 0.02013527], 1e-8)
    close(table["se"], [0.41065835, 0.1269952, 0.03449883], 1e-8)


def test_statsmodels_poisson(short):
    # poisson("n ~ x + w", offset=log(exposure))
    fit = he.HMM(he.Poisson("n ~ x + w", offset="log(exposure)"), 1).fit(short, tol=TOL)
    close(fit.loglik, -7745.999653982, 1e-8)
    table = fit.table("sandwich").loc[named(fit.params, "n.").index]
    close(table["estimate"], [1.12883271, 0.10608646, 0.0848703], 1e-8)
    close(fit.se[table.index], [0.01012244, 0.0099789, 0.01014592], 1e-8)
    close(table["se"], [0.03547374, 0.02301469, 0.02498545], 1e-8)


def test_statsmodels_ordered(short):
    # OrderedModel(o, [x, w], distr="logit"). Minus its first threshold is our intercept, and the others less the first
    # are our cuts. Its cov_params() was carried to those by the delta method.
    fit = he.HMM(he.Ordinal("o ~ x + w"), 1).fit(short, tol=TOL)
    close(fit.loglik, -2521.405307071, 1e-8)
    table = fit.table("sandwich").loc[named(fit.params, "o.").index]
    close(table["estimate"], [1.47220681, 0.20769287, 0.38418819, 1.02346425, 2.01690996, 3.0475291], 1e-7)
    close(fit.se[table.index], [0.06446525, 0.04482075, 0.04590611, 0.05359218, 0.06733972, 0.0826407], 1e-7)
    close(table["se"], [0.08243945, 0.04292834, 0.04593008, 0.05219413, 0.07439351, 0.09073804], 1e-7)


def test_depmixs4_mixed_responses_and_covariates_in_the_chain(short):
    # depmixS4 1.5-1: fit(depmix(list(g ~ w, n ~ w, b ~ w, a ~ 1), nstates=3, ntimes=rep(4, 400), transition=~x,
    # prior=~z, family=list(gaussian(), poisson(), binomial(), multinomial("identity"))), emcontrol=
    # em.control(tol=1e-14, random.start=FALSE)) from values near the truth, then logLik, BIC, getpars and posterior.
    regressions = [he.Gaussian("g ~ w", by_state=True), he.Poisson("n ~ w", by_state=True)]
    responses = [*regressions, he.Logit("b ~ w", by_state=True), he.Categorical("a")]
    fit = he.HMM(responses, 3, initial="~ z", transition="~ lag(x)").fit(short, tol=TOL)
    assert fit.n_params == 43
    close([fit.loglik, fit.bic], [-8050.983581994, 16419.210797041], 1e-8)
    close(named(fit.params, "initial"), [0.03797792, 0.47186658, 0.17750332, 0.87137475], 1e-7)
    coefficients = named(fit.params, "g.intercept", "g.w")
    close(coefficients, [0.00564157, 2.99621021, 6.06331362, 0.27290543, 0.28391501, 0.27487692], 1e-7)
    close(named(fit.params, "g.sd"), [0.59626775, 0.79450639, 0.97422506], 1e-7)
    close(named(fit.params, "n."), [-0.04482661, 1.62680988, 2.57150947, 0.19211284, 0.085379, 0.09317217], 1e-7)
    close(named(fit.params, "b."), [-2.05710653, 0.06404747, 2.11294284, 0.14445484, 0.17148343, 0.08427191], 1e-7)
    emissions = named(fit.params, "a[0", "a[2")
    close(emissions, [0.82630642, 0.0863819, 0.08731168, 0.09376086, 0.10322733, 0.80301181], 1e-7)
    # Its logits are against the first state, and ours against staying. Its EM left them 1e-6 from ours.
    intercepts = np.array([[-2.06850858, -1.79913831], [1.34988768, -0.49949915], [0.19140715, 1.82320562]])
    slopes = np.array([[-0.1420335, -0.19636963], [-0.11169865, -0.06477875], [0.29855009, 0.13124025]])
    theirs = np.pad(np.stack([intercepts, slopes], axis=-1), [(0, 0), (1, 0), (0, 0)])
    theirs = [theirs[i, j] - theirs[i, i] for i in range(3) for j in range(3) if i != j]
    close(named(fit.params, "transition"), theirs, 2e-6)
    doubtful = [1051, 968]
    close(fit.smooth(short).iloc[doubtful], [0.67025038, 0.32974962, 0.0, 0.3018309, 0.69816909, 1e-08], 1e-7)
    close(fit.filter(short).iloc[doubtful], [0.67025038, 0.32974962, 0.0, 0.76180548, 0.23819451, 1e-08], 1e-7)
    assert digest(fit.decode(short)) == 1231858


# LMest 3.2.5, with index=c("id", "t"), k=3, tol=1e-16 and out_se=TRUE. It keeps probabilities above 1e-10. Two of
# these items' are 0 at the maximum, so its log-likelihoods with them are 8e-8 short.
ITEMS = [he.Categorical("a"), he.Categorical("b"), he.Categorical("o")]


def test_lmest_constant_transitions(short):
    # lmest(a + b + o ~ NULL, modBasic=1)
    fit = he.HMM(ITEMS, 3).fit(short, tol=TOL)
    assert fit.n_params == 29
    close([fit.loglik, fit.bic_units], [-4351.153476168, 8876.059424202], 2e-7)
    close(fit.initial, [0.33459136, 0.29668336, 0.36872528], 1e-7)
    close(named(fit.se, "initial"), [0.02616378, 0.02819042, 0.02668788], 1e-7)
    moves = [f"transition[{i},{j}]" for i in range(3) for j in range(2)]
    close(fit.params[moves], [0.7754241, 0.10199766, 0.17852163, 0.73460308, 0.11367997, 0.13209621], 1e-7)
    close(fit.se[moves], [0.02275845, 0.0194366, 0.02515123, 0.03068563, 0.01798341, 0.02184891], 1e-7)
    close(named(fit.params, "b["), [0.87912268, 0.12087732, 0.49193804, 0.50806196, 0.11540566, 0.88459434], 1e-7)
    close(named(fit.se, "b["), [0.01530946, 0.01530946, 0.025396, 0.025396, 0.01528635, 0.01528635], 1e-7)
    # It holds o[0,4] at that floor, with an error of 4e-12. Ours is on the boundary, and has none.
    close(named(fit.params, "o[0"), [0.51357859, 0.38299616, 0.10094063, 0.00248461, 0.0], 1e-7)
    close(named(fit.se, "o[0"), [0.0224588, 0.02121184, 0.01522482, 0.00292767, np.nan], 1e-7)


def test_lmest_transitions_by_time(short):
    # lmest(a + b + o ~ NULL, modBasic=0)
    fit = he.HMM(ITEMS, 3, transition="by_time").fit(short, tol=TOL)
    assert fit.n_params == 41
    close([fit.loglik, fit.bic_units], [-4346.874165825, 8939.398378081], 2e-7)
    close(fit.initial, [0.33265172, 0.29723235, 0.37011593], 1e-7)
    close(named(fit.se, "initial"), [0.0262622, 0.02857218, 0.02698089], 1e-7)
    first, last = ([f"transition[{i},{j}]@{t}" for i in range(3) for j in range(2)] for t in (1, 3))
    close(fit.params[first], [0.80332137, 0.07625905, 0.17907953, 0.73115437, 0.10935652, 0.14599022], 1e-7)
    close(fit.se[first], [0.03987659, 0.03445158, 0.04895848, 0.05655575, 0.02989093, 0.04004285], 1e-7)
    close(fit.params[last], [0.77741978, 0.11883299, 0.13031122, 0.74385696, 0.10445925, 0.07891486], 1e-7)
    close(fit.se[last], [0.04015699, 0.03553284, 0.04153131, 0.05729434, 0.03006732, 0.03592274], 1e-7)


def test_lmest_covariates_in_the_chain(short):
    # lmest(a + b + o ~ NULL, latentFormula=~z | x)
    fit = he.HMM(ITEMS, 3, initial="~ z", transition="~ x").fit(short, tol=TOL)
    assert fit.n_params == 37
    close(fit.loglik, -4298.266866238, 1e-7)
    close(named(fit.params, "initial"), [0.07034911, 0.59702378, 0.25618723, 0.84076333], 1e-7)
    close(named(fit.se, "initial"), [0.16261101, 0.15444101, 0.14282316, 0.14432121], 1e-7)
    moves, errors = named(fit.params, "transition"), named(fit.se, "transition")
    close(moves.iloc[::2], [-2.02225941, -2.26412831, -1.45918637, -2.24138902, -2.0094187, -1.74999583], 1e-7)
    close(errors.iloc[::2], [0.21048114, 0.22716888, 0.17880761, 0.28802893, 0.19803062, 0.19451689], 1e-7)
    close(moves.iloc[1::2], [0.1832322, 1.05998376, -0.21408004, 0.4679046, -0.78550914, -0.38310975], 1e-7)
    close(errors.iloc[1::2], [0.24699269, 0.2035356, 0.18569786, 0.26722131, 0.19659636, 0.22789796], 1e-7)


def test_lmest_covariates_in_the_response(short):
    # lmest(o ~ w - 1, modManifest="LM"). Its slow EM stopped up to 3e-6 from the maximum.
    fit = he.HMM(he.Ordinal("o ~ w"), 3, initial="stationary").fit(short, tol=TOL)
    mu = np.array([3.82209052, 1.39179035, -1.55865161, -3.89460278])
    table = fit.table()["estimate"]
    assert fit.n_params == 13
    close(fit.loglik, -2308.644809146, 1e-8)
    close(table[["o.mu", "o.w"]], [mu[0], 0.90193539], 5e-6)
    close(named(table, "o.cut"), mu[0] - mu[1:], 5e-6)
    close(named(table, "o.alpha"), [-3.85679999, 0.12953278, 3.86140903], 5e-6)
    close(fit.initial, [0.36046201, 0.28920784, 0.35033014], 1e-6)
    close(fit.transition[:, :2], [0.78182722, 0.07136789, 0.15874418, 0.74614811, 0.09343455, 0.13613029], 1e-6)
    # Its error is from forward differences, and is noisy: the same model written as o ~ w gives 0.08426895.
    close(fit.se["o.w"], 0.08421609, 5e-5)


def test_statsmodels_switching_autoregression():
    # statsmodels 0.15: MarkovRegression(rate[2:], 2, exog=the two lags, switching_variance=True).fit().llf, started
    # from our estimates to two decimals. Its own starts end lower.
    model = he.HMM(he.Gaussian("rate ~ lag(rate) + lag(rate, 2)", by_state=True), 2, initial="stationary")
    assert model.fit(he.datasets.fedfunds(), tol=TOL).loglik == pytest.approx(-185.913730, abs=1e-4)


@pytest.mark.parametrize(("covariance", "loglik"), [("full", -3778.210379), ("tied", -3812.403807)])
def test_hmmlearn_correlated_gaussians(covariance, loglik):
    # hmmlearn 0.3.3: GaussianHMM(3, covariance, tol=1e-10, n_iter=300) without its prior, the best of 5 seeds
    model = he.HMM(he.MultivariateGaussian("g + h + w", covariance=covariance), 3)
    assert model.fit(he.Panel(drawn(100, 8), id="id", time="t"), tol=TOL).loglik == pytest.approx(loglik, abs=1e-4)
