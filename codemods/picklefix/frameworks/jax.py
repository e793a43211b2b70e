"""JAX, checked against 0.10.2, with Flax 0.12.8 and Optax 0.2.9.

Checkpoints hold trees of arrays, never the modules or the functions that compute them.
"""

from picklefix.frameworks.schema import Call, Effect, Framework

TABLE = Framework(
    packages="jax flax optax",
    machine_learning=True,
    unpickled_classes="flax.linen.* flax.nnx.*",
    seldom_saved_classes="""
        flax.linen.Module flax.nnx.Module flax.struct.PyTreeNode
        flax.training.train_state.TrainState
    """,
    record_bases="flax.linen.Module flax.struct.PyTreeNode",
    calls=(
        Call("jax.* flax.* optax.*"),
        Call("jax.tree_util.Partial flax.training.train_state.TrainState.create", Effect.KEEPS),
    ),
    immutable="jax.numpy.array jax.numpy.asarray jax.random.PRNGKey jax.random.key",
)
