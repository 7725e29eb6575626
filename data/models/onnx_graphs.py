"""ONNX classifiers, which onnxruntime scores. Only standard operators run, and no other file is read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError, first_few
from gameable.core.rules.black_box.layout import as_text, numbers
from gameable.data.models.wrapped import Inputs, WrappedModel, library

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
    "tensor(string)": np.object_,
}
_TEXT, _FLOATS = "tensor(string)", ("tensor(float)", "tensor(double)")
_REARRANGING = ("ArrayFeatureExtractor", "Cast", "Concat", "Gather", "Identity", "Reshape")
_ROUNDING = 1e-4


class OnnxModel(WrappedModel):
    """It takes one tensor of all columns, or one input for each, by name."""

    file_name = "model.onnx"

    def __init__(self, content: bytes) -> None:
        onnx = library("onnx", "an ONNX model", "onnx onnxruntime")
        runtime = library("onnxruntime", "an ONNX model", "onnx onnxruntime")
        model = onnx.load_model_from_string(content)
        _check_self_contained(model, onnx)
        self.classes_ = np.array(_classes(model.graph, onnx))
        self.names_its_classes = self.classes_.tolist() != [0, 1]
        _drop_zipmap(model, onnx)
        options = runtime.SessionOptions()
        # Sweeps bring their own processes, and errors are raised anyway.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        self._feeds = feeds = self._session.get_inputs()
        shapes = [each.shape[1:] for each in feeds]  # of one row
        self._one_tensor = len(shapes) == len(shapes[0]) == 1 and isinstance(shapes[0][0], int)
        one_each = all(each.shape and each.shape[1:] in ([], [1]) for each in feeds)
        if not (self._one_tensor or one_each) or any(each.type not in _TYPES for each in feeds):
            raise InputError(
                "The ONNX model must take one tensor with a stated number of columns, or one input for each "
                f"column. It takes {first_few(f'{each.name} {each.type} {each.shape}' for each in feeds)}."
            )
        if any(isinstance(each.shape[0], int) for each in feeds):
            raise InputError(
                "The ONNX model takes a fixed number of rows. Export it with None for that size."
            )
        named = [] if self._one_tensor else feeds
        super().__init__(content, len(named) or shapes[0][0], [each.name for each in named])
        self._label, self._probabilities = _outputs(self._session)
        # Which encoder reads which input is not traced, so any text in the graph may be a level.
        attributes = (each for node in model.graph.node for each in node.attribute)
        texts = sorted({text.decode() for each in attributes for text in each.strings})
        encoded = _encoded(model.graph)
        self.known_levels = {
            each.name: texts if each.type == _TEXT and each.name in encoded else ()
            for each in named
            if each.type == _TEXT or (each.name in encoded and each.type not in _FLOATS)
        }
        # ONNX has no missing text. An encoder that was fitted on blanks knows them by their printed name.
        self._blank = next((each for each in ("nan", "None") if each in texts), "")

    def predict(self, table: Inputs) -> Column:
        if self._label is None:
            return super().predict(table)
        return self._output(self._label, table).reshape(-1)

    def _probability(self, table: Inputs) -> Column:
        answers = self._output(self._probabilities, table).reshape(len(table), -1)
        if answers.shape[1] > 2 or (np.abs(answers[:, -1] - 0.5) > 0.5 + _ROUNDING).any():
            raise ValueError(f"its output {self._probabilities!r} is not the probabilities of two classes")
        return np.clip(answers[:, -1], 0, 1)

    def _output(self, name: str, table: Inputs) -> np.ndarray:
        columns, tensors = self._columns(table), {}
        for place, feed in enumerate(self._feeds):
            own = columns if self._one_tensor else [columns[place]]
            tensor = np.column_stack([self._cells(each, _TYPES[feed.type]) for each in own])
            tensors[feed.name] = tensor if len(feed.shape) == 2 else tensor[:, 0]
        return self._session.run([name], tensors)[0]

    def _cells(self, column: pd.Series, kind: Any) -> Column:
        if kind is np.object_:
            codes, values = pd.factorize(column)
            return np.array([*map(as_text, values), self._blank], dtype=object)[codes]
        cells = numbers(column)
        if np.dtype(kind).kind != "f" and (cells != np.rint(cells)).any():
            raise ValueError(f"it takes {column.name!r} as whole numbers, with no blanks")
        return cells.astype(kind)


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message and all those within it, such as the graphs of an `If`."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(each)


def _check_self_contained(model: Any, onnx: Any) -> None:
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            raise InputError("The ONNX model keeps its weights in other files. Save it as one file.")
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD:
            raise InputError(
                f"The ONNX model uses the custom operator {part.domain}.{part.op_type}. "
                "Export it with standard operators only."
            )


def _classes(graph: Any, onnx: Any) -> list[Any]:
    # The last node speaks for the whole model; earlier classifiers may be its members.
    stated = _label_list(graph)
    for node in reversed(graph.node):
        for each in node.attribute:
            if each.name.startswith("classlabels_") and (node.op_type == "ZipMap" or not stated):
                return [text.decode() for text in each.strings] or list(each.ints)
    return onnx.numpy_helper.to_array(stated[0]).ravel().tolist() if stated else [0, 1]


def _label_list(graph: Any) -> list[Any]:
    """The constant, if any, from which the label is picked by the place of the highest score."""
    sources = {"classes", *(each.name for each in graph.output)}
    for node in reversed(graph.node):
        if node.op_type in _REARRANGING and sources.intersection(node.output):
            sources.update(node.input[:1])
    return [each for each in graph.initializer if each.name in sources]


def _drop_zipmap(model: Any, onnx: Any) -> None:
    """It turns the probabilities into a dictionary for each row, which is slow."""
    graph = model.graph
    if not any(each.domain in ("", "ai.onnx") for each in model.opset_import):
        model.opset_import.append(onnx.helper.make_opsetid("", 13))
    for node in (each for each in graph.node if each.op_type == "ZipMap"):
        node.op_type, node.domain = "Identity", ""
        del node.attribute[:]
        for output in (each for each in graph.output if each.type.HasField("sequence_type")):
            output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, None))


def _outputs(session: Any) -> tuple[str | None, str]:
    """The names of the label, if there is one, and of the probabilities."""
    outputs = session.get_outputs()
    floats = [each.name for each in outputs if each.type in _FLOATS]
    floats = [name for name in floats if "prob" in name.lower()] or floats
    if len(floats) != 1:
        raise InputError(
            "The ONNX model must have one output of probabilities. "
            f"Its outputs are {first_few(repr(each.name) for each in outputs)}."
        )
    labels = [each.name for each in outputs if each.type not in _FLOATS and each.name != "class_labels"]
    return (labels[0] if len(labels) == 1 else None), floats[0]


def _encoded(graph: Any) -> set[str]:
    """The tensors that reach an encoder of categories with their values unchanged."""
    found: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in ("OneHotEncoder", "LabelEncoder") or (
            node.op_type in _REARRANGING and found.intersection(node.output)
        ):
            found.update(node.input)
    return found
