"""PyTorch."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, members

COMPILER = "torch.compile"
_BY_VALUE = Given("pickle_module 2", ("dill", "cloudpickle"))
_DILL = Given("pickle_module 2", ("dill",))
_NO_WORKERS = Given("num_workers 5", (0, None))
_LOADERS = "torch.utils.data.DataLoader torchdata.stateful_dataloader.StatefulDataLoader"
_OPTIMIZER_CLASSES = """
    ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax LBFGS Muon NAdam Optimizer RAdam RMSprop Rprop
    SGD SparseAdam
"""
_OPTIMIZER_MODULES = f"{_OPTIMIZER_CLASSES.lower()} _adafactor _muon sparse_adam"
_OPTIMIZERS = members("torch.optim", _OPTIMIZER_CLASSES)
_STATE_HOOKS = """
    register_state_dict_pre_hook register_state_dict_post_hook
    register_load_state_dict_pre_hook register_load_state_dict_post_hook
"""
_CHECKPOINTING = "torch.distributed.algorithms._checkpoint.checkpoint_wrapper"


def loader_calls(names: str, sent: str, no_workers: Given) -> tuple[Call, ...]:
    """A data loader keeps its samplers too, but they stay in the parent process."""
    return (
        Call(names, Effect.KEEPS, on=f"{sent} sampler batch_sampler"),
        Call(names, Effect.SENDS | Effect.INHERITS, on=sent, unless=no_workers),
    )


TABLE = Framework(
    packages="torch torchdata",
    machine_learning=True,
    aliases={
        "torch.multiprocessing": "multiprocessing",
        "multiprocessing.spawn.spawn": "multiprocessing.spawn",
        "multiprocessing.start_processes": "multiprocessing.spawn",
        "multiprocessing.spawn.start_processes": "multiprocessing.spawn",
        **{f"torch.optim.{module}": "torch.optim" for module in _OPTIMIZER_MODULES.split()},
        "torch.distributed.checkpoint.state_dict_saver": "torch.distributed.checkpoint",
        "torch.distributed.launcher.api": "torch.distributed.launcher",
        "torch.quantization": "torch.ao.quantization",
        "torch.serialization": "torch",
        "torch.utils.data.dataloader": "torch.utils.data",
        "torch.utils.data.dataset": "torch.utils.data",
    },
    saved_classes=f"""
        torch.nn.* torch.utils.data.* torch.optim.* torch.distributions.*
        {_CHECKPOINTING}.checkpoint_wrapper {_CHECKPOINTING}.CheckpointWrapper
    """,
    # An optimizer pickles its groups and state alone.
    unpickled_classes=f"{_OPTIMIZERS} torch.jit.ScriptModule",
    unpickled_attributes="optimizer.step optimizer.zero_grad",
    seldom_saved_classes="torch.utils.data.*Sampler",
    unrelated_classes="""
        torch.nn.* torch.optim.* torch.utils.data.* torch.Tensor builtins.* mxnet.* paddle.*
    """,
    fluent_methods="to cpu cuda eval train half float double bfloat16 requires_grad_ share_memory",
    result_methods="step state_dict load_state_dict get_last_lr",
    call_methods="forward",
    part_methods="modules named_modules children",
    wrapped_attributes="module",
    reading_methods="size dim numel clone abs sqrt exp log pow norm softmax float double long",
    view_makers="""
        detach numpy from_numpy as_tensor unsqueeze permute state_dict parameters named_parameters
    """,
    mapped_memory="from_file",
    mutating_methods="step backward zero_grad load_state_dict add_module register_module",
    sampled_classes="Dataset",
    sampler_classes="Sampler",
    plain_state="""
        torch.utils.data.Dataset torch.utils.data.IterableDataset torch.utils.data.TensorDataset
        torch.utils.data.Subset torch.utils.data.ConcatDataset torch.utils.data.Sampler
    """,
    hooked_state="torch.nn.*",
    getstate_since={"torch.nn.*": ("torch", (2, 1))},
    extensible={
        True: "torch.nn.* torch.utils.data.*",
        False: """
            torch.nn.Sequential torch.nn.ModuleList torch.nn.Parameter* torch.nn.parameter.*
            torch.nn.Buffer torch.nn.Uninitialized* torch.nn.modules.container.*
        """,
    },
    changing_dicts="torch.nn.ModuleDict() torch.nn.ParameterDict() torch.optim.*.state",
    stateful="torch.Generator torch.Generator().manual_seed",
    state_classes="torch.optim.lr_scheduler.*",
    reassigning_classes="torch.optim.lr_scheduler.*",
    plain_data="""
        *.state_dict *.tolist *.item *.numpy *.size *.dim torch.tensor torch.as_tensor torch.zeros
        torch.ones torch.arange torch.linspace torch.eye torch.full torch.from_numpy
    """,
    plain_decorators="""
        torch.no_grad torch.inference_mode torch.enable_grad torch.autocast torch.amp.*
        torch.cuda.amp.* torch.distributed.*
    """,
    closed_layers={
        "torch.nn.TransformerEncoderLayer torch.nn.TransformerDecoderLayer": "activation 4"
    },
    tensor_classes="torch.nn.Parameter torch.nn.parameter.Parameter",
    data_types="Tensor Size dtype device",
    dict_makers="torch.load",
    calls=(
        Call("torch.save", Effect.PICKLES | Effect.FINISHES, on="obj 0", unless=_BY_VALUE),
        Call("torch.save", Effect.BY_VALUE, on="obj 0", when=_BY_VALUE, unless=_DILL),
        Call("torch.save", Effect.BY_VALUE_WITHOUT_GLOBALS, on="obj 0", when=_DILL),
        Call(
            """
            torch.distributed.all_gather_object torch.distributed.gather_object
            torch.distributed.broadcast_object_list torch.distributed.scatter_object_list
            torch.distributed.send_object_list
            """,
            Effect.PICKLES | Effect.FINISHES,
        ),
        Call(
            "multiprocessing.spawn",
            Effect.SENDS | Effect.RUNS | Effect.INHERITS,
            on="fn 0 args 1",
            unless=Given("start_method 5", ("fork",)),
        ),
        *loader_calls(_LOADERS, "dataset 0 collate_fn 6 worker_init_fn 10", _NO_WORKERS),
        Call(_LOADERS, Effect.KEEPS, on="3 4"),
        Call(
            "torch.distributed.checkpoint.save torch.distributed.checkpoint.async_save",
            Effect.PICKLES | Effect.TAKES_STATE,
            on="state_dict 0",
        ),
        Call(
            """
            torch.distributed.rpc.rpc_sync torch.distributed.rpc.rpc_async
            torch.distributed.rpc.remote
            """,
            Effect.PICKLES,
            on="func 1 args 2 kwargs 3",
        ),
        Call(
            "torch.distributed.launcher.elastic_launch",
            Effect.SENDS | Effect.RUNS | Effect.INHERITS,
            on="entrypoint 1",
            unless=Given("config 0/start_method", ("fork",)),
        ),
        Call(
            "torch.distributed.launcher.elastic_launch()",
            Effect.SENDS | Effect.INHERITS,
            unless=Given("self/config 0/start_method", ("fork",)),
        ),
        Call("torch.nn.ModuleList torch.nn.ParameterList", Effect.COLLECTS),
        Call("torch.nn.ModuleDict torch.nn.ParameterDict", Effect.MAPS),
        Call("torch.utils.data.random_split", Effect.KEEPS, on="dataset 0"),
        Call(
            """
            *.register_forward_hook *.register_forward_pre_hook *.register_backward_hook
            *.register_full_backward_hook *.register_full_backward_pre_hook
            *.register_state_dict_pre_hook *.register_state_dict_post_hook
            *.register_load_state_dict_pre_hook *.register_load_state_dict_post_hook
            *._register_state_dict_hook *._register_load_state_dict_pre_hook
            """,
            Effect.HOOKS,
            on="hook 0",
        ),
        Call("*.add_module *.register_module", Effect.RECEIVER_KEEPS, on="module 1"),
        Call(
            """
            torch.nn.TransformerEncoder torch.nn.TransformerDecoder
            torch.optim.swa_utils.AveragedModel
            """,
            Effect.COPIES,
            on="encoder_layer decoder_layer model 0",
        ),
        Call(
            """
            torch.nn.TransformerEncoder torch.nn.TransformerDecoder
            torch.optim.swa_utils.AveragedModel
            """,
            Effect.KEEPS,
        ),
        Call(
            """
            torch.ao.quantization.quantize_dynamic torch.ao.quantization.prepare
            torch.ao.quantization.prepare_qat torch.ao.quantization.convert
            torch.ao.quantization.fuse_modules
            """,
            Effect.COPIES | Effect.RETURNS,
            on="model module 0",
        ),
        Call(
            """
            torch.optim.lr_scheduler.LambdaLR torch.optim.lr_scheduler.MultiplicativeLR
            torch.optim.lr_scheduler.CyclicLR
            """,
            Effect.KEEPS | Effect.SAVES_ATTRIBUTES,
        ),
        Call(_OPTIMIZERS, Effect.GROUPS, on="params 0"),
        # It marks the hook with an attribute, which a bound method refuses.
        Call("*.register_state_dict_post_hook", Effect.RENAMES, on="hook 0"),
        Call(members(" ".join(f"{name}()" for name in _OPTIMIZERS.split()), _STATE_HOOKS)),
        Call("torch.nn.Transformer", Effect.KEEPS),
        Call("torch.nn.Transformer", Effect.COPIES, on="activation 6"),
        Call("torch.jit.script torch.jit.script_if_tracing", Effect.SCRIPTS, on="obj fn 0"),
        Call("torch.jit.trace torch.fx.symbolic_trace", Effect.INSPECTS, on="func root 0"),
        Call("torch.fx.symbolic_trace torch.onnx.export torch.export.export", Effect.READS),
        Call("torch.load", Effect.LOADS_WEIGHTS, on="f 0", unless=Given("weights_only", (False,))),
        Call(COMPILER, Effect.KEEPS, on="model 0"),
        Call(
            """
            *.register_hook *.register_step_pre_hook *.register_step_post_hook *.apply *._apply
            torch.utils.checkpoint.* torch.func.* torch.vmap
            torch.autograd.* torch.cond torch.utils._pytree.* torch.nn.init.* torch.nn.functional.*
            torch.nn.utils.* torch.testing.* torch.hub.*
            """
        ),
    ),
    handles={
        "a generator": """
            *.parameters *.named_parameters *.named_modules *.named_children *.named_buffers
            torch.nn.Module().children torch.nn.Sequential().children torch.nn.ModuleList().children
            torch.nn.Module().modules torch.nn.Sequential().modules torch.nn.ModuleList().modules
        """,
        "a TensorBoard writer": """
            torch.utils.tensorboard.SummaryWriter torch.utils.tensorboard.writer.SummaryWriter
            tensorboardX.SummaryWriter
        """,
        "a library's local function": """
            torch.optim.swa_utils.get_ema_multi_avg_fn torch.optim.swa_utils.get_swa_multi_avg_fn
            torch.optim.swa_utils.get_ema_avg_fn torch.optim.swa_utils.get_swa_avg_fn
        """,
        "a TorchScript object": "torch.jit.trace torch.jit.script torch.jit.load",
    },
    wrappers=COMPILER,
    modes="torch.no_grad torch.enable_grad torch.inference_mode",  # autocast has state
    iterated="torch.utils.data.DataLoader",
    modules="torch.nn torch.nn.functional torch.nn.init torch.fft torch.linalg torch.distributed",
    immutable="torch.device",
)
