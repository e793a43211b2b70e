"""Hugging Face's libraries.

Checked against transformers 5.27.1, datasets 5.2.0, accelerate 1.16.0 and diffusers 0.43.0.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, Variant

_TRAINERS = "transformers.Trainer transformers.Seq2SeqTrainer"

TABLE = Framework(
    packages="transformers datasets accelerate diffusers",
    machine_learning=True,
    fingerprint_methods="map filter",
    variants=(
        Variant(
            "datasets.load_dataset",
            when=Given("streaming", (True,)),
            result="datasets.IterableDataset",
        ),
    ),
    # A trainer pickles its arguments into every checkpoint.
    saved_classes="""
        transformers.PreTrainedModel transformers.modeling_utils.PreTrainedModel
        transformers.GradientCheckpointingLayer
        transformers.modeling_layers.GradientCheckpointingLayer
        transformers.BertPreTrainedModel transformers.GPT2PreTrainedModel
        transformers.LlamaPreTrainedModel transformers.RobertaPreTrainedModel
        transformers.T5PreTrainedModel
        transformers.TrainingArguments transformers.Seq2SeqTrainingArguments
        diffusers.ModelMixin diffusers.models.ModelMixin diffusers.models.modeling_utils.ModelMixin
    """,
    # A `Tokenizer` pickles as its JSON description, without attributes set from Python.
    unpickled_classes="""
        transformers.TrainerCallback transformers.trainer_callback.TrainerCallback
        tokenizers.Tokenizer
    """,
    calls=(
        # These reach a DataLoader, which has no workers by default. The rest is only called.
        Call(_TRAINERS, Effect.KEEPS, on="data_collator 2 train_dataset 3 eval_dataset 4"),
        # An eager map is done when it returns, and its workers use dill. So does its cache key.
        Call(
            """
            datasets.load_dataset().map datasets.load_dataset().filter
            datasets.load_from_disk().map datasets.load_from_disk().filter
            datasets.Dataset().map datasets.Dataset().filter
            datasets.DatasetDict().map datasets.DatasetDict().filter
            datasets.Dataset.from_dict().map datasets.Dataset.from_dict().filter
            datasets.Dataset.from_pandas().map datasets.Dataset.from_pandas().filter
            datasets.Dataset.from_generator
            """,
            Effect.FINGERPRINTS,
        ),
        # A lazy one stays on the dataset, and goes with it to a DataLoader's workers.
        Call(
            """
            datasets.IterableDataset().map datasets.IterableDataset().filter
            datasets.IterableDataset.from_generator *.with_transform
            """,
            Effect.KEEPS,
            on="function generator transform 0",
        ),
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
