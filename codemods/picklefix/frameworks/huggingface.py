"""Hugging Face's libraries.

Checked against transformers 5.27.1, datasets 5.2.0, accelerate 1.16.0 and diffusers 0.43.0.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant, members

_TRAINERS = "transformers.Trainer transformers.Seq2SeqTrainer"
_FOR_LOADERS = "data_collator 2 train_dataset 3 eval_dataset 4"
_EAGER, _LAZY = "datasets.Dataset()", "datasets.IterableDataset()"
# Methods that give a dataset of the same kind. A dict of splits counts as one too.
_DERIVING = """
    map filter shuffle select skip take shard repeat batch with_format cast cast_column add_column
    rename_column rename_columns remove_columns select_columns train_test_split __getitem__
"""
_MAKERS = "load_dataset load_from_disk DatasetDict Dataset.from_dict Dataset.from_pandas"

TABLE = Framework(
    packages="transformers datasets accelerate diffusers",
    machine_learning=True,
    fingerprint_methods="map filter",
    aliases={
        **{f"datasets.{name}()": _EAGER for name in _MAKERS.split()},
        **{f"{kind}.{name}()": kind for kind in (_EAGER, _LAZY) for name in _DERIVING.split()},
        f"{_EAGER}.to_iterable_dataset()": _LAZY,
        "datasets.IterableDataset.from_generator()": _LAZY,
    },
    variants=(
        Variant(
            "datasets.load_dataset",
            when=Given("streaming", (True,)),
            result="datasets.IterableDataset",
        ),
    ),
    # A trainer pickles its arguments into every checkpoint.
    saved_classes="""
        transformers.*PreTrainedModel transformers.*ForCausalLM transformers.*Classification
        transformers.*ForConditionalGeneration transformers.*GradientCheckpointingLayer
        transformers.TrainingArguments transformers.Seq2SeqTrainingArguments
        diffusers.ModelMixin diffusers.models.ModelMixin diffusers.models.modeling_utils.ModelMixin
    """,
    # A `Tokenizer` pickles as its JSON description, without attributes set from Python.
    unpickled_classes="tokenizers.Tokenizer",
    seldom_saved_classes="transformers.*TrainerCallback",
    calls=(
        # These reach a DataLoader, which has no workers by default. The rest is only called.
        Call(_TRAINERS, Effect.KEEPS, on=_FOR_LOADERS),
        Call(
            _TRAINERS,
            Effect.SENDS | Effect.INHERITS,
            on=_FOR_LOADERS,
            unless=Given("args 1/dataloader_num_workers", (0, None)),
        ),
        # An eager map is done when it returns, and its workers use dill. So does its cache key.
        Call(f"{_EAGER}.map {_EAGER}.filter datasets.Dataset.from_generator", Effect.FINGERPRINTS),
        # A lazy one stays on the dataset, and goes with it to a DataLoader's workers.
        Call(
            f"{_LAZY}.map {_LAZY}.filter datasets.IterableDataset.from_generator *.with_transform",
            Effect.KEEPS,
            on="function generator transform 0",
        ),
        Call(members(f"{_EAGER} {_LAZY}", _DERIVING), Effect.RETURNS, on="self"),
        Call("*.set_transform", Effect.RECEIVER_KEEPS, on="transform 0"),
        Call(
            "accelerate.Accelerator().save accelerate.utils.save",
            Effect.PICKLES | Effect.FINISHES,
            on="obj 0",
            unless=Given("safe_serialization", (True,)),
        ),
        Call(
            "accelerate.utils.gather_object accelerate.utils.broadcast_object_list",
            Effect.PICKLES | Effect.FINISHES,
            on="object object_list 0",
        ),
        Call("accelerate.Accelerator().prepare", Effect.KEEPS),
        Call("accelerate.Accelerator().unwrap_model", Effect.RETURNS, on="model 0"),
        # The launchers fork, except on XPU and ROCm; the hooks are not part of the saved state.
        Call(
            """
            accelerate.notebook_launcher accelerate.debug_launcher
            accelerate.find_executable_batch_size accelerate.utils.find_executable_batch_size
            *.register_save_state_pre_hook *.register_load_state_pre_hook
            transformers.apply_chunking_to_forward
            transformers.pytorch_utils.apply_chunking_to_forward
            """
        ),
    ),
)
