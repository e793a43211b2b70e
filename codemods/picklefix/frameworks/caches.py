"""Caches and model registries.

Checked against Streamlit 1.69.0, DiskCache 5.6.4, Django 5.2.20, cachelib 0.17.2 and MLflow 3.19.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given

_PICKLES = Effect.PICKLES | Effect.FINISHES
_MLFLOW = "mlflow.*.save_model mlflow.*.log_model"
_WITH_PICKLE = Given("serialization_format", ("pickle",))

TABLE = Framework(
    packages="streamlit diskcache cachelib mlflow",
    calls=(
        Call("streamlit.cache_data", Effect.PICKLES_RESULT),
        Call(
            """
            diskcache.*Cache().set diskcache.*Cache().add cachelib.*Cache().set
            cachelib.*Cache().add django.core.cache.cache.set django.core.cache.cache.add
            """,
            _PICKLES,
            on="value 1",
        ),
        Call("diskcache.*Cache().__setitem__", _PICKLES),
        # The default format depends on the flavour, the release and the platform.
        Call(_MLFLOW, _PICKLES, on="sk_model 0", when=_WITH_PICKLE),
        Call(_MLFLOW, Effect.BY_VALUE, unless=_WITH_PICKLE),
    ),
)
