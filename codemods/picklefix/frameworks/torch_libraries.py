"""Libraries that extend PyTorch's modules, datasets and loaders.

Checked against torchmetrics 1.9.0, PyTorch Geometric 2.8.1, MONAI 1.6.2, mmengine 0.10.7,
LitData 0.2.78, WebDataset 1.0.2, Albumentations 2.0.8 and skorch 1.4.0.
"""

from picklefix.frameworks.pytorch import loader_calls
from picklefix.frameworks.schema import Call, Effect, Framework, Given, members

_SENT = "dataset 0 collate_fn worker_init_fn"
_NO_WORKERS = Given("num_workers", (0, None))
_STAGES = """
    batched unbatched listed unlisted shuffle map decode map_dict select to_tuple map_tuple slice
    rename compose with_epoch with_length repeat
"""
_PIPELINE = members("webdataset.WebDataset()", _STAGES)

TABLE = Framework(
    packages="torchmetrics torch_geometric monai mmengine litdata webdataset albumentations skorch",
    machine_learning=True,
    aliases={
        **{f"{stage}()": "webdataset.WebDataset()" for stage in _PIPELINE.split()},
        "monai.data.dataloader": "monai.data",
        "torch_geometric.nn.conv": "torch_geometric.nn",
        "torchmetrics.metric": "torchmetrics",
    },
    saved_classes="""
        torchmetrics.Metric torch_geometric.nn.MessagePassing torch_geometric.data.*Dataset
        monai.data.*Dataset monai.transforms.* mmengine.model.BaseModule mmengine.model.BaseModel
        mmengine.dataset.BaseDataset albumentations.* skorch.NeuralNet* skorch.callbacks.*
    """,
    calls=(
        # Its loader drops a `collate_fn` for its own.
        *loader_calls("torch_geometric.loader.DataLoader", "dataset 0 worker_init_fn", _NO_WORKERS),
        *loader_calls("litdata.StreamingDataLoader webdataset.WebLoader", _SENT, _NO_WORKERS),
        *loader_calls("monai.data.DataLoader", _SENT, Given("num_workers 1", (0, None))),
        Call(_PIPELINE, Effect.KEEPS | Effect.RECEIVER_KEEPS),
        Call(_PIPELINE, Effect.RETURNS, on="self"),
    ),
)
