"""Signed files, and forgeries whose checksums hold."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..case import PROBE, READ, VERIFY, Case, errors
from ..contents import (
    ALIAS,
    CHUNK,
    DUPLICATE,
    FRAMED,
    ZSTD,
    Section,
    Segment,
    probe_answer,
    read_answer,
)
from ..descriptors import SIGNATURE, Descriptor, Info
from ..encoder import encode
from ..keys import ED25519_ORDER, P256_ORDER, Key, id_in, joined, sha256, split
from ..signing import Signer, chunk_list
from ..values import Unsigned, canonical, h64, sized
from . import deltas
from .future import extended
from .parts import compressed, described, executable, flip, metadata, noise, prose, tensor
from .stored import frozen_files

ED, P256 = Signer(Key.ed25519("first")), Signer(Key.p256("first"))
FORMAT_1 = Signer(ED.key, 1)
STRANGER, P256_STRANGER = Signer(Key.ed25519("second")), Signer(Key.p256("second"))
SIGNERS = {"format-1": FORMAT_1, "ed25519": ED, "p256": P256}

CODE, WEIGHTS, COPY, TIED, EMPTY, METADATA = range(6)


def _model() -> list[Segment]:
    weights = tensor(Info(shape=[4, 25]), 100, name="w", attributes={"scale": 2})
    sections = [
        executable(properties=[("api", "cuda")], features=["fp8"]),
        weights,
        Section(Descriptor(name="copy"), weights.payload, DUPLICATE, original=WEIGHTS),
        Section(Descriptor(name="tied"), weights.payload, ALIAS, original=COPY),
        described(b"", name="empty"),
        metadata(iterations=3),
    ]
    return [Segment(sections, {"by": "me"}), Segment([described(prose(5000))], appended=True)]


def _case(name: str, rule: str, file: list[Segment], keys: list[Signer], *answers: list) -> Case:
    """`answers` are those to a probe, a read and a verification, all with `keys`."""
    given = {"keys": list(range(len(keys)))}
    requests = [request | given for request in (PROBE, READ, VERIFY)]
    exchanges = list(zip(requests, answers, strict=True))
    return Case(name, encode(*file), exchanges, rule, keys=[one.key.public_pem() for one in keys])


def _accepted(
    name: str,
    file: list[Segment],
    content: list[Segment],
    by: Signer,
    keys: list[Signer] | None = None,
    rule: str = "",
) -> Case:
    signed_by = {"signed_by": by.key.id}
    answers = [probe_answer(file)], [read_answer(content) | signed_by], [signed_by]
    return _case(name, rule, file, keys or [by], *answers)


def _refused(name: str, file: list[Segment], *keys: Signer, error: str = "untrusted") -> Case:
    return _case(name, "", file, list(keys), *[errors(error)] * 3)


def _refused_when_read(
    name: str, file: list[Segment], *keys: Signer, error: str = "untrusted", rule: str = ""
) -> Case:
    """The fault is in a chunk, which a probe need not read."""
    probed = [probe_answer(file), *errors(error)]
    return _case(name, rule, file, list(keys), probed, errors(error), errors(error))


def _contents(signer: Signer) -> Iterator[Case]:
    large = Section(payload=prose(2 * CHUNK + 999), layout=FRAMED, codecs=(ZSTD,))
    contents = {
        "model": _model(),
        "no-sections": [Segment()],
        "no-chunks": [Segment([described(b"")])],
        "three-chunks": [Segment([large, described(name="after")])],
    }
    for name, content in contents.items():
        file = [*content, signer.segment(content)]
        case = _accepted(name, file, content, signer, rule="A reader MUST check both formats")
        case.segments, case.is_writable = content, signer.version == 2
        case.signing_key = signer.key.private_pem()
        yield case

    # None of these is a signature segment, so they are shown, and what they hold signs nothing.
    inner = signer.section(_model())
    stating = replace(inner, descriptor=replace(inner.descriptor, program="net", hash=5))
    lookalikes = {
        "attributes": Segment([inner], {"a": 1}),
        "programs": Segment([stating]),
        "another-kind": Segment([inner, described()]),
    }
    for name, segment in lookalikes.items():
        content = [*_model(), segment]
        file = [*content, signer.segment(content)]
        yield _accepted(f"content-of-kind-6-with-{name}", file, content, signer)
        yield _refused(f"signature-with-{name}", content, signer)
    yield _refused("no-content", [signer.segment([])], signer)


def _edited(section: int, **fields: Any) -> list[Segment]:
    content = _model()
    content[0].sections[section] = replace(content[0].sections[section], **fields)
    return content


def _redescribed(section: int, **fields: Any) -> list[Segment]:
    return _edited(section, descriptor=replace(_model()[0].sections[section].descriptor, **fields))


def _stored_otherwise(signer: Signer) -> Iterator[Case]:
    first, second = _model()
    signature = signer.segment(_model())
    same = {
        "framed": _edited(CODE, layout=FRAMED),
        "aligned": _edited(WEIGHTS, alignment_log2=12),
        "duplicate-stored": _edited(COPY, layout=FRAMED, original=0),
        "later-fields": _edited(CODE, changes={"table": extended}),
        "compressed": [first, replace(second, sections=[compressed({})])],
        "concatenated": [first, replace(second, appended=False)],
        "later-minor": [replace(first, changes={"minor": 7}), second],
        "incomplete": [replace(first, incomplete=True), second],
    }
    for name, content in same.items():
        yield _accepted(name, [*content, signature], content, signer)
    [section] = signature.sections
    others = replace(section.descriptor, program="x", attributes={"when": 1}, features=["f"])
    files = {
        "signature-first": [signature, first, second],
        "signature-between": [first, signature, second],
        "signature-appended": [first, second, replace(signature, appended=True)],
        "signature-framed": [first, second, Segment([replace(section, layout=FRAMED)])],
        "signature-with-fields": [first, second, Segment([replace(section, descriptor=others)])],
    }
    for name, file in files.items():
        yield _accepted(name, file, [first, second], signer)


def _forged_contents() -> dict[str, list[Segment]]:
    first, second = _model()
    code, weights, copy, tied, empty, meta = first.sections

    def holding(*sections: Section) -> list[Segment]:
        return [replace(first, sections=list(sections)), second]

    return {
        "payload": _edited(CODE, payload=b"evil"),
        "name": _redescribed(WEIGHTS, name="v"),
        "kind": _redescribed(EMPTY, kind=9),
        "program": _redescribed(WEIGHTS, program="net"),
        "format": _redescribed(CODE, format="ptx"),
        "property": _redescribed(CODE, properties=[("api", "hip")]),
        "feature": _redescribed(CODE, features=[]),
        "shape": _redescribed(WEIGHTS, tensor=Info(shape=[25, 4])),
        "type": _redescribed(WEIGHTS, tensor=Info("i8", [4, 25])),
        "metadata": holding(code, weights, copy, tied, empty, metadata(iterations=4)),
        "section-attribute": _redescribed(WEIGHTS, attributes={"scale": Unsigned(2)}),
        "stated-hash": _redescribed(CODE, hash=code.digest()),
        "listed-hash": [replace(first, carried={"net": 5}), second],
        "segment-attribute": [replace(first, attributes={"by": "you"}), second],
        "segment-attribute-added": [first, replace(second, attributes={"by": "me"})],
        "alias-untied": _edited(TIED, layout=DUPLICATE, original=WEIGHTS),
        "alias-of-another": _edited(TIED, original=WEIGHTS),
        "duplicate-tied": holding(
            code, weights, replace(copy, layout=ALIAS), replace(tied, original=WEIGHTS), empty, meta
        ),
        "section-dropped": holding(code, weights, copy, tied, meta),
        "section-added": holding(*first.sections, described(b"", name="more")),
        "sections-swapped": holding(code, weights, copy, tied, meta, empty),
        "section-in-next-segment": [
            replace(first, sections=first.sections[:-1]),
            replace(second, sections=[meta, *second.sections]),
        ],
        "segment-dropped": [first],
        "segment-added": [first, second, Segment([described(b"", name="more")])],
        "empty-segment-added": [first, second, Segment()],
        "segments-swapped": [replace(second, appended=False), first],
        "segments-joined": holding(*first.sections, *second.sections)[:1],
    }


def _forgeries(signer: Signer) -> Iterator[Case]:
    content = _model()
    signature = signer.segment(content)
    for name, forged in _forged_contents().items():
        yield _refused(f"forged-{name}", [*forged, signature], signer)
    for name, more in {"segment": Segment([executable("evil")]), "empty": Segment()}.items():
        yield _refused(f"{name}-after-the-signature", [*content, signature, more], signer)

    # The index still has the digest that was signed. A reader that checks it finds that first.
    rule = "A reader MUST hand out exactly the bytes that it checked"
    signed = content[1].sections[0]
    swapped = replace(signed, payload=flip(signed.payload), changes={"digest": signed.digest()})
    file = [content[0], Segment([swapped]), signature]
    yield _refused_when_read("forged-chunk", file, signer, error="untrusted corrupt", rule=rule)
    relisted = signer.segment(content, payload=lambda old: _with_list(old, chunk_list(file[:2])))
    file = [*file[:2], relisted]
    yield _refused("forged-chunk-and-list", file, signer, error="untrusted corrupt")

    rule = "It MUST take everything else from the indexes that it checked"
    said = _model()
    said[0].changes = {"header_attributes": lambda old: old.replace(b"me", b"we")}
    said[0].changes["header.attributes_hash"] = h64(canonical({"by": "we"}))
    case = _accepted("forged-record", [*said, signature], content, signer, rule=rule)
    probed, read, (verify, _) = case.exchanges
    case.exchanges = [(request, right + errors("corrupt")) for request, right in (probed, read)]
    case.exchanges.append((verify, errors("corrupt")))
    yield case


def _with_list(payload: bytes, chunks: bytes) -> bytes:
    return payload[: -64 - len(chunks)] + chunks + payload[-64:]


def _wrong_hash(number: int) -> Callable[[bytes], bytes]:
    return lambda chunks: flip(chunks[: 32 * number + 32]) + chunks[32 * number + 32 :]


def _wrong_payloads(signer: Signer) -> Iterator[Case]:
    content = _model()
    other = P256_STRANGER if signer.key.is_p256 else Signer(STRANGER.key, signer.version)
    # Up to `message`, the key has signed what is wrong, so only that one check can refuse it.
    changes = {
        "text": {"text": lambda text: text.replace(b"file", b"File")},
        "text-of-the-other-format": {"text": lambda text: text[:-1] + b"%d" % (3 - signer.version)},
        "structure-hash": {"structure": flip},
        "list-too-long": {"chunks": lambda chunks: chunks + sha256(b"")},
        "list-too-short": {"chunks": lambda chunks: chunks[:-32]},
        "message-hashed-twice": {"message": sha256},
        "seal": {"seal": flip},
        "seal-of-zeros": {"seal": lambda _: bytes(64)},
        "a-byte-more": {"payload": lambda payload: payload + b"\0"},
        "a-byte-less": {"payload": lambda payload: payload[:-1]},
        "empty": {"payload": lambda _: b""},
        "list-after-signing": {"payload": lambda payload: flip(payload[:-64]) + payload[-64:]},
        "name-in-upper-case": {"name": str.upper},
        "format-unknown": {"format": lambda _: "ed448-v2"},
    }
    if signer.version == 2:
        changes["list-hash"] = {"list_hash": flip}
        changes["message-with-the-list"] = {"message": lambda head: head + chunk_list(content)}
    for label in {one.format for one in SIGNERS.values()} - {signer.format}:
        changes[f"labelled-{label}"] = {"format": lambda _, label=label: label}
    for name, change in sorted(changes.items()):
        yield _refused(f"wrong-{name}", [*content, signer.segment(content, **change)], signer)
    yield _refused("wrong-key", [*content, other.segment(content)], signer)
    renamed = other.segment(content, name=lambda _: signer.key.id)
    yield _refused("wrong-key-under-this-name", [*content, renamed], signer)

    # The last three of these share one stored chunk.
    for name, number in {"first": CODE, "original": WEIGHTS, "copy": COPY, "alias": TIED}.items():
        file = [*content, signer.segment(content, chunks=_wrong_hash(number))]
        yield _refused_when_read(f"wrong-hash-for-{name}", file, signer)
    large = [Segment([Section(payload=prose(2 * CHUNK + 999), layout=FRAMED, codecs=(ZSTD,))])]
    for number in (1, 2):
        file = [*large, signer.segment(large, chunks=_wrong_hash(number))]
        yield _refused_when_read(f"wrong-hash-for-chunk-{number}", file, signer)


def _damage(signer: Signer) -> Iterator[Case]:
    first, second = content = _model()
    signature = signer.segment(content)
    file = [*_edited(CODE, changes={"after_hashing": flip}), signature]
    yield _refused_when_read("damaged-chunk", file, signer, error="corrupt")
    damaged = Segment([replace(signature.sections[0], changes={"after_hashing": flip})])
    yield _refused("damaged-signature", [*content, damaged], signer, error="corrupt")
    unsorted = replace(first, changes={"keys": lambda keys: keys[::-1]})
    yield _refused("keys-out-of-order", [unsorted, second, signature], signer, error="corrupt")
    unknown = [first, Segment([compressed({}, codec=200)])]
    case = _accepted("unknown-codec", [*unknown, signature], unknown, signer)
    case.exchanges[-1] = case.exchanges[-1][0], errors("unsupported")
    yield case


def _deltas(signer: Signer) -> Iterator[Case]:
    delta, whole, base = deltas.sample()
    signature, wrong = signer.segment([whole]), signer.segment([whole], chunks=flip)
    cases = (
        (_accepted("delta", [delta, signature], [whole], signer), [base]),
        (_refused("delta-with-wrong-hash", [delta, wrong], signer), [base]),
        (_refused("delta-without-base", [delta, signature], signer, error="missing_base"), []),
    )
    for case, bases in cases:
        (probe, _), *others = case.exchanges
        given = {"bases": list(range(len(bases)))}
        case.exchanges = [(probe, errors("missing_base"))]
        case.exchanges += [(request | given, right) for request, right in others]
        case.bases = bases
        yield case


def _algorithms() -> Iterator[Case]:
    content = _model()

    def sealed(signer: Signer, change: Callable[[bytes], bytes]) -> list[Segment]:
        return [*content, signer.segment(content, seal=change)]

    def numbers(change: Callable[[int, int], tuple[int, int]]) -> list[Segment]:
        return sealed(P256, lambda seal: joined(*change(*split(seal))))

    for name, choose in {"low": min, "high": max}.items():
        file = numbers(lambda r, s, choose=choose: (r, choose(s, P256_ORDER - s)))
        yield _accepted(f"p256/{name}-s", file, content, P256)
    message = P256.section(content).payload[:96]
    for name, at in {"r": 0, "s": 32}.items():
        seals = (P256.key.sign(message, attempt) for attempt in itertools.count())
        seal = next(one for one in seals if one[at] == 0)
        file = sealed(P256, lambda _, seal=seal: seal)
        yield _accepted(f"p256/{name}-starts-with-zero", file, content, P256)
    wrong = {
        "r-of-zero": lambda r, s: (0, s),
        "s-of-zero": lambda r, s: (r, 0),
        "r-of-the-order": lambda r, s: (P256_ORDER, s),
        "s-of-the-order": lambda r, s: (r, P256_ORDER),
        "r-negated": lambda r, s: (P256_ORDER - r, s),
        "r-and-s-swapped": lambda r, s: (s, r),
    }
    for name, change in wrong.items():
        yield _refused(f"p256/{name}", numbers(change), P256)
    yield _refused("p256/little-endian", sealed(P256, lambda s: s[31::-1] + s[:31:-1]), P256)
    negated = Signer(P256.key.negated())
    yield _accepted("p256/other-parity", [*content, negated.segment(content)], content, negated)
    yield _refused("p256/key-of-other-parity", [*content, P256.segment(content)], negated)
    yield _refused("p256/in-format-1", [*content, Signer(P256.key, 1).segment(content)], P256)

    def unreduced(seal: bytes) -> bytes:
        s = int.from_bytes(seal[32:], "little") + ED25519_ORDER
        return seal[:32] + s.to_bytes(32, "little")

    for name in ("format-1", "ed25519"):
        yield _refused(f"{name}/s-not-reduced", sealed(SIGNERS[name], unreduced), ED)


def _choices() -> Iterator[Case]:
    content = _model()

    def good(signer: Signer, **changes: Any) -> Segment:
        return signer.segment(content, **changes)

    def junk(signer: Signer, **changes: Any) -> Segment:
        return good(signer, payload=lambda payload: noise(len(payload)), **changes)

    def chosen(name: str, by: Signer, keys: list[Signer], *signatures: Segment) -> Case:
        return _accepted(name, [*content, *signatures], content, by, keys)

    yield _refused("unsigned", content, ED, P256)
    pairs = {name: (one, one) for name, one in SIGNERS.items()}
    pairs |= {"format-1-then-2": (FORMAT_1, ED), "format-2-then-1": (ED, FORMAT_1)}
    for name, (early, late) in pairs.items():
        yield _refused(f"junk-last-{name}", [*content, good(early), junk(late)], late)
        yield chosen(f"junk-first-{name}", late, [late], junk(early), good(late))
    [early], [late] = good(ED).sections, junk(ED).sections
    late.descriptor.program = "another identity"
    yield _refused("junk-last-in-one-segment", [*content, Segment([early, late])], ED)
    yield chosen("junk-first-in-one-segment", ED, [ED], Segment([late, early]))
    stale = [content[0], ED.segment(content[:1]), content[1]]
    yield _refused("appended-since", stale, ED)
    yield _accepted("appended-and-signed-again", [*stale, good(ED)], content, ED)
    for name, signer, label in (
        ("unknown", ED, "ed25519-v3"),
        ("p256", ED, P256.format),
        ("ed25519", P256, ED.format),
        ("format-1", P256, FORMAT_1.format),
    ):
        passed_over = junk(signer, format=lambda _, label=label: label)
        yield chosen(f"junk-labelled-{name}", signer, [signer], good(signer), passed_over)
    yield chosen("junk-of-a-stranger", ED, [ED], good(ED), junk(STRANGER))

    both = good(ED), good(P256)
    together = Segment([*good(ED).sections, *good(P256).sections])
    for name, keys in {"ed25519": [ED, P256], "p256": [P256, ED]}.items():
        first, second = keys
        yield chosen(f"{name}-trusted-first", first, keys, *both)
        yield chosen(f"{name}-trusted-first-one-segment", first, keys, together)
        yield chosen(f"{name}-did-not-sign", second, keys, good(second))
        yield chosen(f"{name}-is-junk", second, keys, junk(first), good(second))
        lying = good(first, chunks=flip)
        yield _refused_when_read(f"{name}-lists-wrongly", [*content, lying, good(second)], *keys)
        case = chosen(f"{name}-first-in-one-key-file", first, [first], *both)
        trusted = (STRANGER, *keys)
        case.keys = [b"".join(b"A comment\n" + one.key.public_pem() + b"\n" for one in trusted)]
        yield case
    yield _refused("all-are-junk", [*content, junk(ED), junk(P256)], ED, P256)
    yield _refused("only-strangers", [*content, *both], STRANGER, P256_STRANGER)
    damaged = Segment([replace(early, changes={"after_hashing": flip})])
    case = chosen("first-is-damaged", P256, [ED, P256], damaged, good(P256))
    case.exchanges[-1] = case.exchanges[-1][0], errors("corrupt")
    yield case


def _frozen() -> Iterator[Case]:
    """Each file with each key of its folder."""
    of_kind_6 = (sized(b"kind") + canonical(Unsigned(SIGNATURE))).hex()
    for path, answers in frozen_files():
        for key in sorted(path.parent.glob("*.pub")):
            key_id = id_in(key.read_bytes())
            content = [one for one in answers["read"]["segments"] if of_kind_6 not in str(one)]
            signed_by = {"signed_by": key_id}
            rights = [answers["probe"]], [{"segments": content} | signed_by], [signed_by]
            if canonical(key_id).hex() not in str(answers["read"]):
                rights = (errors("untrusted"),) * 3
            bases = [path.with_name(name).read_bytes() for name in answers.get("bases", ())]
            given = {"keys": [0]} | ({"bases": list(range(len(bases)))} if bases else {})
            requests = PROBE | {"keys": [0]}, READ | given, VERIFY | given
            yield Case(
                f"frozen-{path.parent.name}-{path.stem}-with-{key.stem}",
                path.read_bytes(),
                list(zip(requests, rights, strict=True)),
                bases=bases,
                keys=[key.read_bytes()],
            )


def cases() -> Iterator[Case]:
    for name, signer in SIGNERS.items():
        for group in (_contents, _stored_otherwise, _forgeries, _wrong_payloads, _damage, _deltas):
            for case in group(signer):
                case.name = f"{name}/{case.name}"
                yield case
    for group in (_algorithms, _choices, _frozen):
        yield from group()
