"""Which stored variant is right for a session. spec/registry.md describes their targets."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import onnxruntime

from .._core import machine
from .._errors import Error, ErrorCode
from .._values import Target
from .graphs import FORMAT, StoredModel
from .session_options import exact_copy, settings_of

API = "onnxruntime"
CPU = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, dict[Any, Any]]] | None
ProviderOptions = Sequence[dict[Any, Any]] | None


class Request(NamedTuple):
    """The arguments of ONNX Runtime's InferenceSession, after the model."""

    options: Any
    providers: Providers
    provider_options: ProviderOptions

    def named_providers(self) -> dict[str, dict[str, str]]:
        """In order. ONNX Runtime always adds the CPU."""
        given: Any = self.providers or []
        if self.provider_options is not None:
            given = zip(given, self.provider_options, strict=True)
        named: dict[str, dict[str, str]] = {}
        for one in [*given, CPU]:
            name, options = (one, {}) if isinstance(one, str) else one
            named.setdefault(name, {str(key): str(value) for key, value in options.items()})
        return named


def _as_plain_values(one: Any) -> Any:
    if not isinstance(one, onnxruntime.OrtEpDevice):
        return int(one) if hasattr(one, "__index__") else repr(one)
    device = one.device
    return [one.ep_name, one.ep_metadata, str(device.type), device.vendor_id, device.device_id]


def digest_of(facts: Any) -> str:
    text = json.dumps(facts, sort_keys=True, default=_as_plain_values)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _outside_inputs(providers: dict[str, dict[str, str]]) -> list[dict[str, str]]:
    """What providers read besides their options: variables, and files such as calibrations."""
    if list(providers) == [CPU]:
        return []
    values = [value for options in providers.values() for value in options.values()]
    files = {}
    for path in filter(os.path.isfile, values):
        with open(path, "rb") as file:
            files[path] = hashlib.sha256(file.read()).hexdigest()
    return [{key: value for key, value in os.environ.items() if key.startswith("ORT_")}, files]


def target_for(model: StoredModel, source_files: list[str], request: Request) -> Target | None:
    """`source_files` are those of the portable graph. None if the options cannot be described."""
    if (settings := settings_of(request.options)) is None:
        return None
    providers = request.named_providers()
    devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name in providers]
    files = [(name, model.file_of(model.graph, name).digest) for name in source_files]
    build = onnxruntime.package_name, onnxruntime.get_build_info()
    outside = _outside_inputs(providers)
    return Target(
        {
            "api": API,
            "version": onnxruntime.__version__,
            "providers": " ".join(providers),
            # More features will not do: the layout of weights depends on the widest registers.
            "machine": digest_of([machine.cpu_key(), devices]),
            "options": digest_of([build, list(providers.values()), settings, outside]),
            "source": digest_of([model.graph.digest, files]),
        }
    )


def stored_target_for(model: StoredModel, request: Request) -> Target | None:
    """Returns the target of the variant that fits, if the file has one."""
    for one in model.reader.sections("executable"):
        is_variant = one.target.properties.get("api") == API and one.format == FORMAT
        if not is_variant or one.name != model.graph.name:
            continue
        try:
            target = target_for(model, one.attributes.get("source_files", []), request)
        except Error as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            continue  # It is from an earlier graph, which had other files.
        if one.target == target:
            return target
    return None


def options_for_variant(options: Any, is_optimized: bool) -> Any:
    copy = exact_copy(options)
    if is_optimized:
        copy.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return copy
