"""Estimators and solvers outside scikit-learn.

Checked against LightGBM 4.7.0, XGBoost 3.2.0, imbalanced-learn 0.14.2, SciPy 1.17.1, emcee 3.1.6
and dynesty 3.2.0.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given

_TASK = Effect.SENDS | Effect.RUNS
_IN_PROCESSES = ("multiprocessing.Pool()", "concurrent.futures.ProcessPoolExecutor()")
_NESTED = ("dynesty.NestedSampler", "dynesty.DynamicNestedSampler")
_EVOLUTION, _BRUTE = "scipy.optimize.differential_evolution", "scipy.optimize.brute"


def _no_workers(position: int) -> Given:
    in_threads = ("multiprocessing.pool.ThreadPool", "concurrent.futures.ThreadPoolExecutor")
    maps = ("builtins.map", *(f"{pool}().map" for pool in in_threads))
    return Given(f"workers {position}", (1, None, *maps))


TABLE = Framework(
    packages="lightgbm xgboost imblearn scipy emcee dynesty",
    aliases={"lightgbm.sklearn": "lightgbm", "xgboost.sklearn": "xgboost"},
    saved_classes="lightgbm.LGBM* xgboost.XGB* imblearn.* imblearn.pipeline.make_pipeline",
    seldom_saved_classes=" ".join(_NESTED),
    calls=(
        Call(_EVOLUTION, _TASK | Effect.FINISHES, on="func 0 args 2", unless=_no_workers(16)),
        Call(_BRUTE, _TASK | Effect.FINISHES, on="func 0 args 2", unless=_no_workers(7)),
        Call(
            "scipy.integrate.quad_vec", _TASK | Effect.FINISHES, "f 0 args", unless=_no_workers(8)
        ),
        Call(
            "emcee.EnsembleSampler",
            _TASK,
            on="log_prob_fn 2 args 5 kwargs 6",
            when=Given("pool 3", _IN_PROCESSES),
        ),
        Call(" ".join(_NESTED), Effect.KEEPS),
        Call(" ".join(f"{name}().save" for name in _NESTED), Effect.PICKLES, on="self"),
        Call(
            " ".join(f"{name}().run_nested" for name in _NESTED),
            Effect.PICKLES,
            on="self",
            unless=Given("checkpoint_file", (None,)),
        ),
    ),
)
