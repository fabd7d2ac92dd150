"""Saves a program that AOTInductor compiled with its weights, and loads it without a compiler."""

import os
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._errors import ErrorCode, make_error
from .._tensors import torch_tensors
from .._typing import Unpack
from . import machine, requirements
from .files import Input, Output, Path
from .options import LoadOptions, SaveOptions, require_known
from .reader import Reader
from .saving import check_poppack_save
from .tensor_files import load_tensors
from .writer import Writer

_PROGRAM = "model"
_FORMAT = "pt2"


def save_compiled(
    program: "torch.export.ExportedProgram | Path",
    filename: Output,
    *,
    inductor_configs: Mapping[str, Any] | None = None,
    **options: Unpack[SaveOptions],
) -> None:
    """Compiles an exported model with AOTInductor, and saves it with its weights.

    `program` may instead be the path of a ".pt2" package that was compiled on this machine. Its
    weights then stay within it.
    """
    check_poppack_save(filename, options)
    is_package = isinstance(program, str | os.PathLike)
    if not is_package and not isinstance(program, torch.export.ExportedProgram):
        found = type(program).__name__
        raise TypeError(f"expected what torch.export.export returns, or a path, not {found}")
    with tempfile.TemporaryDirectory() as folder:
        path = os.fspath(program) if is_package else os.path.join(folder, "model.pt2")
        weights = {} if is_package else _compile(program, path, inductor_configs or {})
        loader = torch._C._aoti.AOTIModelPackageLoader
        device = loader.load_metadata_from_package(path, _PROGRAM)["AOTI_DEVICE_KEY"]
        needs = _this_machine(device)
        # With the CPU as its target, a look-up for a GPU would pass over that GPU's program.
        target = machine.cpu() if device == "cpu" else None
        if target is None:
            needs[requirements.HOST_FEATURES] = sorted(machine.cpu().features)
        attributes = {requirements.ATTRIBUTE: needs, "device": device}
        with Writer(filename, **options) as out, open(path, "rb") as package:
            out.add_executable(
                _PROGRAM, package, format=_FORMAT, target=target, attributes=attributes
            )
            for name, (tensor, strides) in weights.items():
                layout = {"strides": list(strides), "device": tensor.device.type}
                out.add_tensor(name, tensor, program=_PROGRAM, attributes=layout)


def load_compiled(filename: Input, **options: Unpack[LoadOptions]) -> Callable[..., Any]:
    """Returns the saved model. It needs no compiler.

    This runs code from the file. Raises Error if it is for another machine or version of PyTorch.
    """
    from torch.export.pt2_archive._package import AOTICompiledModel

    require_known(options, LoadOptions)
    with Reader(filename, **options) as reader:
        program = requirements.program_in(reader, _FORMAT, "poppack.torch.save_compiled")
        requirements.require(program, _this_machine(program.attributes["device"]))
        layouts = {section.name: section.attributes for section in reader.select("tensor")}
        weights = load_tensors(torch_tensors, reader)
        # PyTorch's own function for this runs the compiler, to describe the CPU.
        with tempfile.NamedTemporaryFile(suffix=".pt2") as package:
            package.write(program.load())
            package.flush()
            loader = torch._C._aoti.AOTIModelPackageLoader(package.name, _PROGRAM, False, 1, -1)
    model = AOTICompiledModel(loader)
    # The compiled code only points at these.
    model.weights = {name: _laid_out(weights.pop(name), **layouts[name]) for name in layouts}
    if model.weights:
        model.load_constants(model.weights, check_full_update=True, user_managed=True)
    loaded: Callable[..., Any] = model
    return loaded


def _compile(program: Any, path: str, configs: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Writes a package without weights, and returns each weight with the strides that it needs."""
    from torch._inductor import aot_compile, package

    if program.example_inputs is None:
        raise make_error(ErrorCode.INVALID_ARGUMENT, "the exported program has no example inputs")
    module = program.module(check_guards=False)
    options = {
        "aot_inductor.output_path": _private_build_folder(module.code),
        **configs,
        "aot_inductor.package": True,
        "aot_inductor.package_constants_in_so": False,
        "aot_inductor.package_constants_on_disk_format": "pickle_weights",
    }
    files = aot_compile(module, *program.example_inputs, options=options)
    package.package_aoti(path, [one for one in files if isinstance(one, str)])
    return {
        name: (tensor, properties.stride or tensor.stride())
        for one in files
        if not isinstance(one, str)
        for name, (tensor, properties) in one.items()
    }


def _private_build_folder(code: str) -> str:
    """By default Inductor leaves the model's code, and small constants, readable by all in /tmp.

    The folder is not removed, because Inductor's later compiles may refer to kernels in it.
    """
    from torch._inductor.codecache import code_hash
    from torch._inductor.runtime.cache_dir_utils import cache_dir

    private = os.path.join(cache_dir(), f"poppack-{os.geteuid()}")
    os.makedirs(private, mode=0o700, exist_ok=True)
    return os.path.join(private, code_hash(code))


def _laid_out(tensor: Any, strides: list[int], device: str) -> Any:
    if list(tensor.stride()) == strides:
        return tensor.to(device)
    result = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=device)
    # An axis that repeats one element can take only that element.
    once = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in strides)
    result[once] = tensor[once]
    return result


def _this_machine(device: str) -> dict[str, Any]:
    name = device
    if device == "cuda":
        name = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return requirements.of_this_machine(PyTorch=str(torch.__version__), device=name)
