"""Gathers the sections that belong to one program."""

from .. import _native
from .._values import Anchor, Device, Metadata
from .reader import Reader
from .section import Section


class Model:
    """One program's executable, metadata, weights and inputs.

    Making a Model checks that these sections agree with each other. It reads no payload.

    `program` may be left out if only one program has metadata. `device` chooses among variants.
    Pass `require_executable=False` for a model that may have been saved without its executable.
    """

    name: str
    hash: int | None
    metadata: Metadata
    # The program's further executables, by the names that they were added with.
    parts: dict[str, Section]
    # These three are by name and in file order. They include the sections that all programs share.
    opaques: dict[str, Section]
    tensors: dict[str, Section]
    feeds: dict[str, Section]
    # The inputs for which the files have a tensor or a feed.
    file_inputs: list[Anchor]
    # The inputs that you must supply.
    user_inputs: list[Anchor]
    outputs: list[Anchor]

    def __init__(
        self,
        reader: Reader,
        program: str = "",
        *,
        device: Device | None = None,
        require_executable: bool = True,
    ) -> None:
        model = _native.gather_model(
            reader._native, program or reader._program or "", device, require_executable
        )
        self._native = model
        self.name, self.hash, self.metadata = model.name(), model.hash(), model.metadata()
        self.parts = {
            one.name().removeprefix(f"{self.name}/"): Section(one) for one in model.parts()
        }
        self.opaques, self.tensors, self.feeds = (
            {section.name(): Section(section) for section in sections}
            for sections in (model.opaques(), model.tensors(), model.feeds())
        )
        self.file_inputs, self.user_inputs = model.file_inputs(), model.user_inputs()
        self.outputs = model.outputs()

    @property
    def executable(self) -> Section:
        """The program's code."""
        return Section(self._native.executable())
