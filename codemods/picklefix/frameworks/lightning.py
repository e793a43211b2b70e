"""Lightning, under each of its import names, checked against 2.6.6."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given

# The trainer is pickled, with its callbacks and loggers, only by these strategies.
_SPAWNS = Given(
    "strategy",
    (
        "ddp_spawn",
        "ddp_spawn_find_unused_parameters_false",
        "ddp_spawn_find_unused_parameters_true",
    ),
)

TABLE = Framework(
    packages="lightning pytorch_lightning lightning_fabric",
    machine_learning=True,
    aliases={
        "pytorch_lightning": "lightning",
        "lightning_fabric": "lightning",
        "lightning.pytorch": "lightning",
        "lightning.fabric": "lightning",
        "lightning.core": "lightning",
        "lightning.datamodule": "lightning",
        "lightning.lightning": "lightning",  # pytorch_lightning.core.lightning, in 1.x
        "lightning.module": "lightning",
        "lightning.trainer": "lightning",
    },
    saved_classes="lightning.LightningModule lightning.LightningDataModule",
    records_arguments="save_hyperparameters",
    reassigning_classes="lightning.*",  # its tuner sets `lr` and `batch_size`
    calls=(
        Call("lightning.Trainer", Effect.KEEPS, on="callbacks logger"),
        Call(
            "lightning.Trainer",
            Effect.SENDS | Effect.INHERITS,
            on="callbacks logger",
            when=_SPAWNS,
        ),
        Call("lightning.callbacks.* lightning.LightningDataModule.from_datasets", Effect.KEEPS),
        Call(
            """
            lightning.Trainer().fit lightning.Trainer().validate lightning.Trainer().test
            lightning.Trainer().predict
            """
        ),
        Call("lightning.Fabric().setup_module", Effect.KEEPS, on="module 0"),
    ),
)
