"""Caffe's two older ways to describe a layer, restated in the current one."""

from collections.abc import Sequence
from typing import Any

from tinsmith.formats.proto.caffe import caffe_message

_SPELLINGS = "AbsVal ArgMax BNLL HDF5Data HDF5Output LRN MVN ReLU TanH InnerProduct"
_TYPES = {name.lower(): name for name in _SPELLINGS.split()} | {
    "softmaxloss": "SoftmaxWithLoss",
    "conv": "Convolution",
    "pool": "Pooling",
    "images": "ImageData",
}
_V0_SETTINGS = {
    "Concat": "concat_param",
    "Convolution": "convolution_param",
    "Data": "data_param",
    "Dropout": "dropout_param",
    "HDF5Data": "hdf5_data_param",
    "ImageData": "image_data_param",
    "InnerProduct": "inner_product_param",
    "LRN": "lrn_param",
    "Pooling": "pooling_param",
    "WindowData": "window_data_param",
}
_V0_FIELDS = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
}


def current_type(old: str) -> str:
    """Such as "InnerProduct" for INNER_PRODUCT."""
    return _TYPES.get(old.replace("_", "").lower(), old.title().replace("_", ""))


def upgraded(layers: Sequence[Any]) -> list[Any | None]:
    """Each layer without its weights; None for a padding layer, which joins the layer after it."""
    padded: dict[str, tuple[str, int]] = {}
    results: list[Any | None] = []
    for old in layers:
        new = caffe_message("LayerParameter")()
        for field, value in old.ListFields():
            if field.name not in ("type", "param", "blobs"):
                _copy(new, field.name, value)
        oldest = old.HasField("layer")
        if oldest and old.layer.type == "padding" and len(old.top) == len(old.bottom) == 1:
            padded[old.top[0]] = old.bottom[0], old.layer.pad
            results.append(None)
            continue
        if oldest:
            if old.bottom and old.bottom[0] in padded:
                new.bottom[0], old.layer.pad = padded[old.bottom[0]]
            _from_v0(old.layer, new)
        else:
            types = old.DESCRIPTOR.fields_by_name["type"].enum_type.values_by_number
            new.type = current_type(types[old.type].name)
        rates = old.layer if oldest else old
        columns = {"name": old.param, "lr_mult": rates.blobs_lr, "decay_mult": rates.weight_decay}
        for index in range(max(map(len, columns.values()))):
            new.param.add(**{key: all[index] for key, all in columns.items() if index < len(all)})
        results.append(new)
    return results


def _from_v0(old: Any, new: Any) -> None:
    new.name, new.type = old.name, current_type(old.type)
    if new.type in _V0_SETTINGS:
        settings = getattr(new, _V0_SETTINGS[new.type])
        for field, value in old.ListFields():
            _copy(settings, _V0_FIELDS.get(field.name, field.name), value)


def _copy(message: Any, name: str, value: Any) -> None:
    """Set a field, if the message has one of that name."""
    if (field := message.DESCRIPTOR.fields_by_name.get(name)) is None:
        return
    if not field.has_presence:
        getattr(message, name).extend([value] if isinstance(value, int) else value)
    elif field.message_type:
        getattr(message, name).CopyFrom(value)
    else:
        setattr(message, name, value)
