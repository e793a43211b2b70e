"""Dask and its distributed scheduler, checked against 2026.11.0. Both fall back on cloudpickle."""

from picklefix.frameworks.schema import Call, Effect, Framework

TABLE = Framework(
    packages="dask distributed",
    aliases={"distributed": "dask.distributed"},
    calls=(
        Call("dask.* *.map_blocks *.map_overlap *.map_partitions"),
        Call(
            """
            dask.distributed.Client().submit dask.distributed.Client().map
            dask.distributed.Client().scatter
            """,
            Effect.BY_VALUE,
        ),
    ),
)
