"""Keeps transformers to the folder that was unpacked from a signed file.

A configuration can name another folder or repository in many ways, and most such names are never
followed. So the functions that find files are wrapped, to see what they are really asked for.
"""

import contextlib
import contextvars
import functools
import inspect
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from .._errors import Error, ErrorCode, make_error

# A tokenizer opens such settings as they are, and some of them in native code.
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
_PATH_SETTING = re.compile(r"(^|_)(file|path|dir|vocab|merges|spm|model|inputs)$")
_UNUSED_SETTINGS = ("name_or_path", "special_tokens_map_file")


class _Confinement:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.refusal: Error | None = None

    def require(self, place: Any, what: str) -> None:
        if not Path(place).resolve().is_relative_to(self._folder):
            self.refuse(f"{what} {os.fspath(place)!r}")

    def refuse(self, what: str) -> NoReturn:
        advice = "put it into the model's folder, and import and sign that"
        if (self._folder / "adapter_config.json").exists():
            advice = (
                "for an adapter, load its base model from a signed file, then pass a folder from "
                "export_folder(..., trusted_keys=...) to the model's load_adapter"
            )
        problem = f"loading needs {what}, which is outside the signed file; {advice}"
        self.refusal = self.refusal or make_error(ErrorCode.UNTRUSTED, problem)
        raise self.refusal


_CURRENT: contextvars.ContextVar[_Confinement] = contextvars.ContextVar("confinement")


@contextlib.contextmanager
def confined_to(folder: Path) -> Iterator[None]:
    """Within it, this thread's use of another folder or repository raises Error(UNTRUSTED)."""
    _wrap_finders()
    confinement = _Confinement(folder)
    for name in _TOKENIZER_SETTINGS:
        for path in folder.rglob(name):
            _drop_paths(path, confinement)
    for path in folder.rglob("*config.json"):
        _check_settings(path, confinement)
    token = _CURRENT.set(confinement)
    try:
        yield
    except Exception:
        if confinement.refusal is None:
            raise
    finally:
        _CURRENT.reset(token)
    # transformers may have caught it, and raised another error or gone on without the file.
    if confinement.refusal is not None:
        raise confinement.refusal


def _check_settings(path: Path, confinement: _Confinement) -> None:
    """For what a model or a processor opens by itself, such as timm's `checkpoint_path`."""

    def check(settings: list[tuple[str, Any]]) -> None:
        for key, value in settings:
            # A `name_or_path` goes through the wrapped functions, if it is followed.
            is_path = re.search(r"(^|_)(file|path)$", key) and not key.endswith(_UNUSED_SETTINGS)
            if is_path and isinstance(value, str) and os.path.exists(value):
                confinement.refuse(f"the {key} {value!r} that {path.name} names")

    with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):
        json.loads(path.read_bytes(), object_pairs_hook=check)


def _drop_paths(path: Path, confinement: _Confinement) -> None:
    """Many published tokenizers name files of their author's machine, and load without them."""
    settings = json.loads(path.read_bytes())
    kept = dict(settings)
    for key, value in settings.items():
        if _PATH_SETTING.search(key) and not key.endswith(_UNUSED_SETTINGS):
            for one in value if isinstance(value, list) else [value]:
                if isinstance(one, str):
                    if os.path.exists(one):
                        confinement.refuse(f"the {key} {one!r} that {path.name} names")
                    kept.pop(key, None)  # The file might yet appear.
    if kept != settings:
        path.write_text(json.dumps(kept))


def _check_files(within: _Confinement, path_or_repo_id: Any, filenames: Any, **more: Any) -> None:
    for name in filenames:
        if not os.path.isdir(path_or_repo_id):
            within.refuse(f"{name!r} of {os.fspath(path_or_repo_id)!r}")
        within.require(Path(path_or_repo_id, more.get("subfolder") or "", name), "the file")


def _check_weights(within: _Confinement, pretrained_model_name_or_path: Any, **more: Any) -> None:
    if pretrained_model_name_or_path is not None:
        within.require(pretrained_model_name_or_path, "the weights of")
    if (gguf := more.get("gguf_file")) and os.path.isfile(gguf):
        within.require(gguf, "the file")


def _check_repository(within: _Confinement, repo_id: Any) -> None:
    if repo_id is not None:
        within.require(repo_id, "the repository")


def _check_configuration(within: _Confinement, json_file: Any) -> None:
    within.require(json_file, "the configuration")


@functools.cache
def _wrap_finders() -> None:
    """If a later version lacks one of these, AttributeError is raised, and nothing is loaded."""
    from huggingface_hub.utils import _validators
    from transformers import configuration_utils, modeling_utils
    from transformers.utils import hub

    _wrap(hub, "cached_files", _check_files)
    _wrap(modeling_utils, "_get_resolved_checkpoint_files", _check_weights)
    _wrap(configuration_utils.PreTrainedConfig, "_dict_from_json_file", _check_configuration)
    # Each function of the Hub's client calls this first, also if its cache has the answer.
    _wrap(_validators, "validate_repo_id", _check_repository)


def _wrap(owner: Any, name: str, check: Callable[..., None]) -> None:
    method = inspect.getattr_static(owner, name)
    is_of_class = isinstance(method, classmethod)
    original = method.__func__ if is_of_class else method
    signature = inspect.signature(original)

    @functools.wraps(original)
    def checked(*arguments: Any, **options: Any) -> Any:
        if (confinement := _CURRENT.get(None)) is not None:
            named = signature.bind(*arguments, **options).arguments
            named.pop("cls", None)
            check(confinement, **named)
        return original(*arguments, **options)

    setattr(owner, name, classmethod(checked) if is_of_class else checked)
