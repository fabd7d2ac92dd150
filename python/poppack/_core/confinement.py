"""Keeps transformers to the folder that was unpacked from a signed file.

A configuration can name another folder or repository in many ways, and most such names are never
followed. So the functions that find files are wrapped, to see what they are really asked for.
"""

import contextlib
import contextvars
import functools
import inspect
import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from .._errors import Error, ErrorCode, make_error

# A tokenizer opens such settings as they are, and some of them in native code.
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
_PATH_SETTING = re.compile(r"(.*_)?(file|path|dir)|vocab|merges|source_spm|target_spm")
_UNUSED_SETTINGS = ("name_or_path", "special_tokens_map_file")
# Settings of a configuration that are opened as they are, and a word in the name of each class
# that opens them. timm opens `checkpoint_path`, for a model that is made now or later.
_OPENED_SETTINGS = {
    "checkpoint_path": "",
    "class_info_file": "Processor",
    "index_path": "Retriever",
    "passages_path": "Retriever",
}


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
def confined_to(folder: Path, cls: Any) -> Iterator[None]:
    """Within it, this thread's use of another folder or repository raises Error(UNTRUSTED)."""
    _wrap_finders()
    confinement = _Confinement(folder)
    for path in filter(Path.is_file, folder.rglob("*.json")):
        # If transformers needs a file that is not JSON, it reports that itself.
        with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):
            if path.name in _TOKENIZER_SETTINGS:
                _drop_paths(path)
            elif path.name.endswith("config.json"):
                _check_settings(path, cls, confinement)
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


def _check_settings(path: Path, cls: Any, confinement: _Confinement) -> None:
    names = " ".join(one.__name__ for one in getattr(cls, "__mro__", ()))
    opened = {key for key, word in _OPENED_SETTINGS.items() if word in names}

    def check(settings: list[tuple[str, Any]]) -> None:
        for key, value in settings:
            if key in opened and isinstance(value, str) and value:
                confinement.refuse(f"the {key} {value!r} that {path.name} names")

    json.loads(path.read_bytes(), object_pairs_hook=check)


def _drop_paths(path: Path) -> None:
    """Many published tokenizers name files of their author's machine, and load without them."""

    def without_paths(settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        kept = {}
        for key, value in settings.items():
            if _names_a_file(key, value):
                message = "ignoring the %s %r in %s: it names a file outside the signed file"
                logging.getLogger("poppack").warning(message, key, value, path.name)
            else:
                kept[key] = without_paths(value) if key.endswith("_kwargs") else value
        return kept

    settings = json.loads(path.read_bytes())
    if (kept := without_paths(settings)) != settings:
        path.write_text(json.dumps(kept))


def _names_a_file(key: str, value: Any) -> bool:
    if key == "init_inputs":  # A tokenizer's first arguments are its files.
        return bool(value)
    if not _PATH_SETTING.fullmatch(key) or key.endswith(_UNUSED_SETTINGS):
        return False
    # A list in `vocab` or `merges` is the data itself.
    is_list = isinstance(value, list) and key not in ("vocab", "merges")
    return any(isinstance(one, str) for one in (value if is_list else [value]))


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
    from transformers import configuration_utils
    from transformers.utils import hub, is_torch_available

    _wrap(hub, "cached_files", _check_files)
    _wrap(configuration_utils.PreTrainedConfig, "_dict_from_json_file", _check_configuration)
    # Each function of the Hub's client calls this first, also if its cache has the answer.
    _wrap(_validators, "validate_repo_id", _check_repository)
    if is_torch_available():
        from transformers import modeling_utils

        _wrap(modeling_utils, "_get_resolved_checkpoint_files", _check_weights)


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
