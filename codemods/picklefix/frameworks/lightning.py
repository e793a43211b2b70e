"""Lightning, under each of its import names, checked against 2.6.6."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, members

# The trainer is pickled, with its callbacks and loggers, only by these strategies.
_SPAWNING = (
    "ddp_spawn",
    "ddp_spawn_find_unused_parameters_false",
    "ddp_spawn_find_unused_parameters_true",
)
_RUNS = members("lightning.Trainer()", "fit validate test predict")


def _when_spawned(names: str, on: str, trainer: str = "") -> tuple[Call, ...]:
    by_name = Given(f"{trainer}strategy", _SPAWNING)
    by_object = Given(f"{trainer}strategy/start_method", ("spawn", "forkserver"))
    sends = Effect.SENDS | Effect.INHERITS
    return Call(names, sends, on, when=by_name), Call(names, sends, on, when=by_object)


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
    checkpoint_hooks="on_save_checkpoint",
    hooked_state="lightning.LightningModule",
    plain_state="lightning.LightningDataModule",
    records_arguments="save_hyperparameters",
    reassigning_classes="lightning.*",  # its tuner sets `lr` and `batch_size`
    calls=(
        Call("lightning.Trainer", Effect.KEEPS, on="callbacks logger"),
        *_when_spawned("lightning.Trainer", "callbacks logger"),
        *_when_spawned(_RUNS, "", trainer="self/"),
        Call("lightning.callbacks.* lightning.LightningDataModule.from_datasets", Effect.KEEPS),
        Call("lightning.Fabric().save", Effect.PICKLES | Effect.TAKES_STATE, on="state 1"),
        Call("lightning.Fabric().setup_module", Effect.KEEPS, on="module 0"),
    ),
)
