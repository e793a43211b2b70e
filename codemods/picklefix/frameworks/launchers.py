"""What starts worker processes, in every library, and what runs the user's code for them."""

from picklefix.frameworks.schema import Framework, Given, Launcher

_POOL_METHODS = "map starmap apply imap imap_unordered map_async starmap_async apply_async"
_LIGHTNING_STAGES = "fit validate test predict"
_HUGGING_FACE_TRAINERS = "Trainer Seq2SeqTrainer SFTTrainer"
_SPAWNING_STRATEGIES = Given(
    "strategy",
    (
        "ddp_spawn",
        "ddp_spawn_find_unused_parameters_false",
        "ddp_spawn_find_unused_parameters_true",
    ),
)

TABLE = Framework(
    launchers=(
        Launcher(
            "multiprocessing.Pool",
            tasks=dict.fromkeys(_POOL_METHODS.split(), "func 0"),
            restarts="maxtasksperchild 3",
            initializer="initializer 1",
            initargs="initargs 2",
            data="initargs 2",
        ),
        Launcher(
            "concurrent.futures.ProcessPoolExecutor",
            starts="submit map",
            tasks={"submit": "0", "map": "fn 0", "run_in_executor": "func 1"},
            consumers="run_in_executor",
            initializer="initializer 2",
            initargs="initargs 3",
            data="initargs 3",
        ),
        Launcher(
            "multiprocessing.Process",
            starts="start",
            initializer="target 1",
            data="args 3 kwargs 4",
        ),
        Launcher(
            "multiprocessing.spawn",
            initializer="fn 0",
            data="args 1",
            unless=Given("start_method 5", ("fork",)),
        ),
        Launcher("multiprocessing.Manager"),
        Launcher("multiprocessing.managers.BaseManager", starts="start __enter__"),
        Launcher("tqdm.contrib.concurrent.process_map", tasks={"": "fn 0"}),
        Launcher(
            "joblib.Parallel",
            starts="__call__",
            tasks={"__call__": "iterable 0"},
            count="n_jobs 0",
            serial=1,
            when=Given("backend 1", ("multiprocessing",)),
        ),
        Launcher(
            "joblib.Parallel",
            starts="__call__",
            tasks={"__call__": "iterable 0"},
            count="n_jobs 0",
            serial=1,
            when=Given("backend 1", (None, "loky")),
            unless=Given("prefer require", ("threads", "sharedmem")),
            overridden_by="parallel_backend parallel_config",
            imports_script=False,
        ),
        Launcher(
            "multiprocess.Pool multiprocess.pool.Pool multiprocess.get_context().Pool",
            tasks=dict.fromkeys(_POOL_METHODS.split(), "func 0"),
            restarts="maxtasksperchild 3",
            initializer="initializer 1",
            initargs="initargs 2",
            by_value=True,
        ),
        Launcher(
            "multiprocess.Process multiprocess.get_context().Process",
            starts="start",
            initializer="target 1",
            data="args 3 kwargs 4",
            by_value=True,
        ),
        Launcher(
            """
            pathos.pools.ProcessPool pathos.multiprocessing.ProcessPool
            pathos.multiprocessing.ProcessingPool pathos.multiprocessing.Pool
            """,
            tasks=dict.fromkeys(["map", "imap", "uimap", "amap", "pipe", "apipe"], "f 0"),
            by_value=True,
        ),
        Launcher(
            "*.map *.filter",  # of Hugging Face's datasets: nothing else has `num_proc`
            tasks={"": "function 0"},
            count="num_proc",
            serial=1,
            by_value=True,
        ),
        Launcher(
            "torch.utils.data.DataLoader torch_geometric.loader.DataLoader monai.data.DataLoader",
            starts="__iter__",
            tasks={"": "dataset 0 collate_fn 6"},
            count="num_workers 5",
            through="tqdm track progress_bar prepare setup_dataloaders",
            consumers=f"{_LIGHTNING_STAGES} run train evaluate fit_generator range_test lr_find",
            initializer="worker_init_fn 10",
            supplies="worker_id",
            reseeds=True,
        ),
        Launcher(
            "transformers.TrainingArguments transformers.Seq2SeqTrainingArguments trl.SFTConfig",
            starts="train evaluate predict",
            tasks=dict.fromkeys(
                _HUGGING_FACE_TRAINERS.split(), "data_collator 2 train_dataset 3 eval_dataset 4"
            ),
            count="dataloader_num_workers",
            through=_HUGGING_FACE_TRAINERS,
            reseeds=True,
        ),
        Launcher(
            "scipy.optimize.differential_evolution scipy.optimize.brute",
            tasks={"": "func 0"},
            count="workers",
            serial=1,
        ),
        # These send their environments with cloudpickle, which takes the script's globals along.
        Launcher(
            """
            gymnasium.vector.AsyncVectorEnv stable_baselines3.common.vec_env.SubprocVecEnv
            """,
            unless=Given("context start_method", ("fork",)),
        ),
        Launcher(
            "lightning.Trainer",
            starts=_LIGHTNING_STAGES,
            tasks=dict.fromkeys(_LIGHTNING_STAGES.split(), "model 0"),
            when=_SPAWNING_STRATEGIES,
            reseeds=True,
        ),
    ),
    drivers={
        """
        builtins.map builtins.filter builtins.sorted timeit.timeit fire.Fire typer.run absl.app.run
        tensorflow.app.run tensorflow.compat.v1.app.run optuna.create_study().optimize
        """: "__call__",
        "lightning.Trainer().fit": "prepare_data setup train_dataloader val_dataloader",
        "lightning.Trainer().validate": "prepare_data setup val_dataloader",
        "lightning.Trainer().test": "prepare_data setup test_dataloader",
        "lightning.Trainer().predict": "prepare_data setup predict_dataloader",
    },
)
