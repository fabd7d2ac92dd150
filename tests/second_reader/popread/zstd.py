"""Codecs 1, 4 and 5: exactly one Zstandard frame, which holds a chunk or one of its planes."""

import zstandard

from .errors import CorruptError, require

# The streaming decoder takes no bound on its output, so small inputs have to bound it.
INPUT_STEP = 512
# The registry sets no bound on a frame's window. This is the most that libzstd allows.
MAX_WINDOW_SIZE = 1 << 31


def decode_zstd(stored: bytes, decoded_size: int, prefix: bytes = b"") -> bytes:
    dictionary = None
    if prefix:
        # The type is stated, or a prefix could be taken for a formatted dictionary.
        dictionary = zstandard.ZstdCompressionDict(prefix, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    decompressor = zstandard.ZstdDecompressor(dict_data=dictionary, max_window_size=MAX_WINDOW_SIZE)
    frame = decompressor.decompressobj()
    decoded = bytearray()
    position = 0
    while not frame.eof:
        piece = stored[position : position + INPUT_STEP]
        require(piece != b"", "a zstd frame is cut short")
        position += len(piece)
        try:
            decoded += frame.decompress(piece)
        except zstandard.ZstdError as error:
            raise CorruptError(f"a zstd frame does not decode: {error}") from error
        require(len(decoded) <= decoded_size, "a zstd frame decodes to too many bytes")
    require(position - len(frame.unused_data) == len(stored), "bytes follow a zstd frame")
    require(len(decoded) == decoded_size, "a zstd frame decodes to too few bytes")
    return bytes(decoded)
