"""Models of released Keras packages that do not survive `save` and a default `load_model`."""

from dataclasses import dataclass

from benchmarks.accuracy.copies import Package


@dataclass(frozen=True)
class Models:
    package: Package
    setup: str
    models: dict[str, str]  # name: an expression that builds it, with `keras` and `stack` at hand
    is_keras_2: bool = False  # it is then saved to HDF5


_ALL = (
    Models(
        Package("attention==5.0.0", "attention"),
        "from attention import Attention",
        {"luong": "stack((4, 3), Attention(2))"},
    ),
    Models(
        Package("conformer-tf==0.2.0", "conformer_tf", "einops==0.8.1"),
        "from conformer_tf.conformer_tf import FeedForward, PreNorm, Scale",
        {
            "feed_forward": "stack((5, 6), FeedForward(6, mult=3))",
            "nested": "stack((5, 6), Scale(0.25, PreNorm(6, FeedForward(6))))",
        },
    ),
    Models(
        Package("coral-ordinal==0.1.8", "coral_ordinal"),
        "from coral_ordinal import CoralOrdinal",
        {"sigmoid": "stack((3,), CoralOrdinal(4, activation='sigmoid'))"},
    ),
    Models(
        Package("k3im==0.1.1", "k3im"),
        "from k3im import gmlp_1d, mlp_mixer_1d",
        {
            "gmlp": "gmlp_1d.gMLP1DModel(8, 2, 3, dim=4, depth=1)",
            "mixer": "mlp_mixer_1d.Mixer1DModel(8, 2, 3, dim=4, depth=1)",
        },
    ),
    Models(
        Package("keras-mdn-layer==1.0.0", "keras_mdn_layer"),
        "from keras_mdn_layer import MDN, get_mixture_loss_func as mixture_loss",
        {
            "head": "stack((4,), MDN(1, 2))",
            "compiled": "stack((4,), MDN(4, 2), loss=mixture_loss(4, 2))",
        },
    ),
    Models(
        Package("keras-self-attention==0.51.0", "keras_self_attention"),
        "from keras_self_attention import SeqSelfAttention, SeqWeightedAttention",
        {
            "windowed": "stack((5, 2), SeqSelfAttention(3, attention_width=3, history_only=True))",
            "pooled": "stack((5, 2), SeqWeightedAttention())",
        },
        is_keras_2=True,
    ),
    Models(
        Package("keras-tcn==3.5.4", "tcn"),
        "from tcn import TCN",
        {"causal": "stack((6, 2), TCN(3, kernel_size=2, dilations=(1, 2), activation='tanh'))"},
    ),
    Models(
        Package("keras-unet-collection==0.1.13", "keras_unet_collection", "pillow==11.3.0"),
        "from keras_unet_collection.models import unet_2d",
        {
            "gelu": "unet_2d((4, 4, 1), [2, 2], 2, activation='GELU')",
            "snake": "unet_2d((4, 4, 1), [2, 2], 2, activation='Snake')",
        },
        is_keras_2=True,
    ),
    Models(
        Package("vit-keras==0.2.0", "vit_keras", "pillow==11.3.0"),
        # It imports these two only to read images.
        "import sys; sys.modules.update(cv2=sys, validators=sys); from vit_keras import vit",
        {"classifier": "vit.build_model(6, 3, 1, 4, 1, 'vit', 8, classes=2)"},
    ),
)
MODELS = {models.package: models for models in _ALL}
