"""torchvision, checked against 0.29.1."""

from picklefix.frameworks.schema import Call, Effect, Framework, members

_RESNETS = """
    torchvision.models.ResNet torchvision.models.resnet18 torchvision.models.resnet34
    torchvision.models.resnet50 torchvision.models.resnet101 torchvision.models.resnet152
    torchvision.models.resnext50_32x4d torchvision.models.resnext101_32x8d
    torchvision.models.resnext101_64x4d torchvision.models.wide_resnet50_2
    torchvision.models.wide_resnet101_2
"""
_VITS = members("torchvision.models", "vit_b_16 vit_b_32 vit_l_16 vit_l_32 vit_h_14")

TABLE = Framework(
    packages="torchvision",
    machine_learning=True,
    aliases={
        "torchvision.datasets.folder": "torchvision.datasets",
        "torchvision.models.resnet": "torchvision.models",
        "torchvision.models.vision_transformer": "torchvision.models",
    },
    # Transforms travel to worker processes with their dataset; the other classes are modules.
    plain_state="torchvision.datasets.VisionDataset torchvision.datasets.vision.VisionDataset",
    saved_classes=f"torchvision.* {_RESNETS} {_VITS}",
    pipelines=members("torchvision.transforms", "Compose Lambda v2.Compose v2.Lambda"),
    calls=(
        # `is_valid_file` is only called, while the folder is scanned.
        Call(
            "torchvision.datasets.ImageFolder",
            Effect.KEEPS,
            on="transform 1 target_transform 2 loader 3",
        ),
        Call(
            "torchvision.datasets.DatasetFolder",
            Effect.KEEPS,
            on="loader 1 transform 3 target_transform 4",
        ),
        # Most models only call the layer factories that they are given. These two keep one.
        Call("torchvision.models.* torchvision.ops.* torchvision.io.*"),
        Call(_RESNETS, Effect.KEEPS, on="norm_layer 7"),
        Call(f"torchvision.models.VisionTransformer {_VITS}", Effect.KEEPS, on="norm_layer 10"),
    ),
)
