"""One program's sections together."""

from . import _native
from ._reader import Reader
from ._section import Section
from ._values import Anchor, Metadata, TargetLike


class Model:
    """The sections of one program, checked against each other. It reads no payload.

    `program` is by default the only one that has metadata, and `device` chooses among variants.
    """

    name: str
    hash: int | None
    metadata: Metadata
    # By name, in file order, with those that serve every program.
    opaques: dict[str, Section]
    tensors: dict[str, Section]
    feeds: dict[str, Section]
    # The inputs for which the files have a tensor or a feed, and those that the user must supply.
    file_inputs: list[Anchor]
    user_inputs: list[Anchor]
    outputs: list[Anchor]

    def __init__(
        self,
        reader: Reader,
        program: str = "",
        *,
        device: TargetLike | None = None,
        require_executable: bool = True,
    ) -> None:
        model = _native.gather_model(reader._native, program, device, require_executable)
        self._native = model
        self.name, self.hash, self.metadata = model.name(), model.hash(), model.metadata()
        self.opaques, self.tensors, self.feeds = (
            {section.name(): Section(section) for section in sections}
            for sections in (model.opaques(), model.tensors(), model.feeds())
        )
        self.file_inputs, self.user_inputs = model.file_inputs(), model.user_inputs()
        self.outputs = model.outputs()

    @property
    def executable(self) -> Section:
        return Section(self._native.executable())
