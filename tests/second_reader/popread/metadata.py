"""The `Metadata` table and those under it, each read into its canonical form."""

from .attributes import Value
from .conventions import require_ascending
from .errors import CorruptError, require
from .flatbuffer import Table
from .tensor import read_tensor

MAX_DIRECTION = 2


def read_metadata(table: Table) -> Value:
    program_names = [_read_program_name(element) for element in table.tables(4)]
    require_ascending((number for number, _ in program_names), "the numbers of program_names")
    replication_factor = table.unsigned(5, size=4, default=1)
    require(replication_factor != 0, "replication_factor is 0")
    return {
        "anchors": [_read_anchor(element) for element in table.tables(0)],
        "load": table.u32_vector(1),
        "main": table.u32_vector(2),
        "save": table.u32_vector(3),
        "program_names": program_names,
        "replication_factor": replication_factor,
        "device_count": table.unsigned(6, size=4, default=1),
        "process_count": table.unsigned(7, size=4, default=1),
        "training": table.boolean(8),
        "iterations": table.unsigned(9, size=8, default=1),
        "seed_handle": table.string(10),
        "engine_options": [read_pair(element) for element in table.tables(11)],
        "device_options": [read_pair(element) for element in table.tables(12)],
    }


def read_pair(table: Table) -> tuple[str, str]:
    table.require_fields(0, 1)
    return table.string(0), table.string(1)


def _read_program_name(table: Table) -> tuple[int, str]:
    table.require_fields(1)
    return table.unsigned(0, size=4), table.string(1)


def _read_anchor(table: Table) -> Value:
    tensor = table.table(2)
    if tensor is None:
        raise CorruptError("an anchor has no tensor")
    direction = table.unsigned(3, size=1)
    require(direction <= MAX_DIRECTION, "an anchor's direction is unknown")
    return {
        "name": table.string(0),
        "handle": table.string(1),
        "tensor": read_tensor(tensor).canonical,
        "direction": direction,
        "per_replica": table.boolean(4),
        "programs": table.u32_vector(5),
    }
