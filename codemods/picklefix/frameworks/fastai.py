"""fastai, checked against 2.8.12 (with fastcore 2.3.24) and 1.0.61.

It is usually star-imported, and its modules export the libraries that they import.
"""

from picklefix.frameworks.schema import Call, Effect, Framework, Given

# Modules whose names are all listed directly under `fastai`.
_FLATTENED = """
    basics imports torch_basics torch_imports torch_core layers learner metrics collab
    callback.all callback.core data.all data.block data.core data.load data.transforms
    tabular.all tabular.learner text.all text.learner vision.all vision.augment vision.learner
"""
# Star-importing these gives anything only in version 1, which tells the two learners apart.
_VERSION_1_MODULES = ("fastai.basic_train", "fastai.tabular", "fastai.text", "fastai.vision")

_EXPORTED = {
    "F": "torch.nn.functional",
    "IterableDataset": "torch.utils.data.IterableDataset",
    "OrderedDict": "collections.OrderedDict",
    "Path": "pathlib.Path",
    "collections": "collections",
    "copy": "copy.copy",
    "deepcopy": "copy.deepcopy",
    "defaultdict": "collections.defaultdict",
    "functools": "functools",
    "itertools": "itertools",
    "namedtuple": "collections.namedtuple",
    "nn": "torch.nn",
    "np": "numpy",
    "partial": "functools.partial",
    "pd": "pandas",
    "pickle": "pickle",
    "reduce": "functools.reduce",
    "torch": "torch",
}
_EXPORTED_BY_VERSION_2 = {
    "multiprocessing": "multiprocessing",
    "parallel": "fastcore.parallel",
    "save_pickle": "fastcore.save_pickle",
    "threading": "threading",
}
_EXPORTED_BY_VERSION_1 = {
    "DataLoader": "torch.utils.data.DataLoader",
    "Dataset": "torch.utils.data.Dataset",
    "Lambda": "fastai.Lambda",
    "Module": "fastai.Module",
    "SequentialEx": "fastai.SequentialEx",
    "optim": "torch.optim",
}

_VERSION_1_LEARNERS = """
    fastai.basic_train.Learner fastai.tabular.Learner fastai.text.Learner fastai.vision.Learner
    fastai.tabular.tabular_learner fastai.text.language_model_learner
    fastai.text.text_classifier_learner fastai.vision.cnn_learner fastai.vision.unet_learner
"""
_VERSION_2_LEARNERS = """
    fastai.Learner fastai.cnn_learner fastai.collab_learner fastai.language_model_learner
    fastai.tabular_learner fastai.text_classifier_learner fastai.unet_learner fastai.vision_learner
"""
_EXPORTS = " ".join(f"{learner}().export" for learner in _VERSION_2_LEARNERS.split())
_WITH_PICKLE = Given("pickle_module 1", ("pickle",))

TABLE = Framework(
    packages="fastai fastcore",
    machine_learning=True,
    aliases={
        **{f"fastai.{module}": "fastai" for module in _FLATTENED.split()},
        **{f"fastai.{name}": real for name, real in (_EXPORTED | _EXPORTED_BY_VERSION_2).items()},
        **{
            f"{module}.{name}": real
            for module in _VERSION_1_MODULES
            for name, real in (_EXPORTED | _EXPORTED_BY_VERSION_1).items()
        },
        "fastcore.all": "fastcore",
        "fastcore.parallel.parallel": "fastcore.parallel",
        "fastcore.utils": "fastcore",
        "fastcore.xtras": "fastcore",
    },
    saved_classes=f"""
        fastai.Module fastai.Lambda fastai.PartialLambda fastai.SequentialEx fastai.TimeDistributed
        {_VERSION_1_LEARNERS}
    """,
    # Version 2 exports a learner, with its data pipeline and callbacks, through cloudpickle.
    unpickled_classes="""
        fastai.Callback fastai.DataBlock fastai.TransformBlock fastai.Transform
        fastai.ItemTransform fastai.DisplayedTransform fastai.RandTransform
    """,
    seldom_saved_classes=_VERSION_2_LEARNERS,
    calls=(
        Call(_VERSION_2_LEARNERS, Effect.KEEPS, on="model 1 loss_func opt_func metrics splitter"),
        Call(_EXPORTS, Effect.PICKLES | Effect.FINISHES, on="self", when=_WITH_PICKLE),
        Call(_EXPORTS, Effect.BY_VALUE, on="self", unless=_WITH_PICKLE),
        Call("fastai.PartialLambda", Effect.KEEPS),
        Call("fastai.PartialLambda", Effect.READS_NAME, on="func 0"),
        Call(_VERSION_1_LEARNERS, Effect.KEEPS, on="opt_func loss_func metrics callback_fns"),
        # Metrics are labelled by their names.
        Call(f"{_VERSION_1_LEARNERS} {_VERSION_2_LEARNERS}", Effect.READS_NAME, on="metrics"),
        Call("fastai.AccumMetric fastai.AvgMetric", Effect.READS_NAME, on="func 0"),
        Call(
            """
            fastai.DataBlock fastai.TransformBlock fastai.Datasets fastai.TfmdLists fastai.Transform
            fastai.Pipeline fastai.FuncSplitter fastai.ImageDataLoaders.* fastai.TextDataLoaders.*
            fastai.SegmentationDataLoaders.*
            """
        ),
        Call("fastcore.save_pickle", Effect.PICKLES | Effect.FINISHES, on="o 1"),
        Call(
            "fastcore.parallel",
            Effect.SENDS | Effect.RUNS | Effect.FINISHES,
            on="f 0",
            when=Given("threadpool", (False, None)),
            unless=Given("n_workers", (0,)),
        ),
        Call(
            "fastcore.parallel",
            Effect.SENDS | Effect.ITERATES,
            on="items 1",
            when=Given("threadpool", (False, None)),
            unless=Given("n_workers", (0,)),
        ),
    ),
)
