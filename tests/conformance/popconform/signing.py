"""Signatures, as spec/signatures.md has them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .contents import ALIAS, Section, Segment
from .descriptors import SIGNATURE, Descriptor
from .keys import Key, sha256
from .values import Unsigned, canonical, hash_text


def structure_hash(content: list[Segment]) -> bytes:
    lists = []
    for segment in content:
        programs = {name: hash_text(value) for name, value in segment.programs().items()}
        lists.append([segment.attributes, programs, Unsigned(len(segment.sections))])
        for section in segment.sections:
            tied = segment.sections[section.original] if section.layout == ALIAS else None
            size, digest = Unsigned(len(section.payload)), hash_text(section.digest())
            original = tied and tied.descriptor.as_map()
            lists.append([section.descriptor.as_map(), size, digest, original])
    return sha256(b"".join(map(canonical, lists)))


def chunk_list(content: list[Segment]) -> bytes:
    sections = (section for segment in content for section in segment.sections)
    return b"".join(sha256(chunk) for section in sections for chunk in section.chunks())


@dataclass(frozen=True)
class Signer:
    key: Key
    version: int = 2

    @property
    def format(self) -> str:
        if self.version == 1:
            return "ed25519-sha256"
        return "ecdsa-p256-v2" if self.key.is_p256 else "ed25519-v2"

    def section(self, content: list[Segment], **changes: Callable[[Any], Any]) -> Section:
        """Each of `changes` alters one step's result, and the later steps go on from there."""

        def step(name: str, value: Any) -> Any:
            return changes.pop(name, lambda same: same)(value)

        head = step("text", b"Poppack file signature, format %d" % self.version)
        head += step("structure", structure_hash(content))
        chunks = step("chunks", chunk_list(content))
        if self.version == 1:
            message = body = head + chunks
        else:
            message = head + step("list_hash", sha256(chunks))
            body = message + chunks
        seal = step("seal", self.key.sign(step("message", message)))
        descriptor = Descriptor(
            SIGNATURE, step("name", self.key.id), format=step("format", self.format)
        )
        section = Section(descriptor, step("payload", body + seal))
        assert not changes, changes
        return section

    def segment(self, content: list[Segment], **changes: Callable[[Any], Any]) -> Segment:
        return Segment([self.section(content, **changes)])
