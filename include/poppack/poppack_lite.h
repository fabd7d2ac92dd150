/* Poppack's small reader, for C99 and later and any C++. Copy this file, poppack_lite.c and
 * xxHash's xxhash.h (version 0.8) into your project, or link poppack::lite. docs/small-reader.md
 * has an example.
 *
 * Checks.   Every byte that it gives you has been checked against the file's checksums, and after
 *           poppack_lite_open_signed() against the signature too.
 * Memory.   It has no heap and no global state, and there is nothing to close. It works in the
 *           scratch space that you lend it. Sections, texts and values point into the reader, the
 *           scratch space and the file's memory, so keep those where they are, and unchanged.
 * Structs.  Zero always means the default. Fields that end in an underscore are private.
 * Threads.  A reader and its sections are for one thread at a time. Open one for each thread. */
#ifndef POPPACK_POPPACK_LITE_H
#define POPPACK_POPPACK_LITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define POPPACK_LITE_CHECKED __attribute__((warn_unused_result))
#else
#define POPPACK_LITE_CHECKED
#endif

typedef enum poppack_lite_status {
  POPPACK_LITE_OK,
  POPPACK_LITE_IO, /* Your read function failed. */
  POPPACK_LITE_NOT_POPPACK,
  POPPACK_LITE_TRUNCATED,
  POPPACK_LITE_CORRUPT,         /* In the header, a footer or an index. */
  POPPACK_LITE_CORRUPT_PAYLOAD, /* The rest of the file may still be readable. */
  POPPACK_LITE_LIMIT_EXCEEDED,
  POPPACK_LITE_UNSUPPORTED_VERSION,
  POPPACK_LITE_UNSUPPORTED_DELTA,
  POPPACK_LITE_UNSUPPORTED_CROSS_COMPRESSION,
  POPPACK_LITE_UNSUPPORTED_CODEC,
  POPPACK_LITE_NEEDS_ZSTD,    /* The input has no `zstd` function. */
  POPPACK_LITE_NEEDS_CRYPTO,  /* The trust lacks a function for SHA-256, or for one of its keys. */
  POPPACK_LITE_NEEDS_SCRATCH, /* Open the file again, with `scratch_needed` bytes or more. */
  POPPACK_LITE_NOT_VIEWABLE,
  POPPACK_LITE_NOT_FOUND,
  POPPACK_LITE_AMBIGUOUS, /* Several programs or variants match. */
  POPPACK_LITE_CONFLICT,  /* Segments disagree: see poppack_lite_on_conflict. */
  POPPACK_LITE_UNSIGNED,  /* The file has no signature by a trusted key. */
  POPPACK_LITE_UNTRUSTED, /* The signature is false, or the file has changed since. */
  POPPACK_LITE_INVALID_ARGUMENT
} poppack_lite_status;

/* What a status means, in English. */
const char* poppack_lite_message(poppack_lite_status status);

/* UTF-8 of `size` bytes, which may include zeros. A zero follows it. */
typedef struct poppack_lite_text {
  const char* data;
  size_t size;
} poppack_lite_text;

typedef struct poppack_lite_hash {
  uint64_t high;
  uint64_t low;
} poppack_lite_hash;

/* ---- Attributes ---- */

typedef enum poppack_lite_type {
  POPPACK_LITE_NULL,
  POPPACK_LITE_BOOL,
  POPPACK_LITE_INT,
  POPPACK_LITE_UINT,
  POPPACK_LITE_FLOAT,
  POPPACK_LITE_DOUBLE,
  POPPACK_LITE_STRING,
  POPPACK_LITE_BYTES,
  POPPACK_LITE_LIST,
  POPPACK_LITE_MAP
} poppack_lite_type;

typedef struct poppack_lite_value {
  poppack_lite_type type;
  /* A bool or an integer, the bits of a float or a double, or the length of anything else. */
  uint64_t number;
  /* The bytes of a string, with no zero after them; or of bytes; or a list's or a map's items, as
   * spec/format.md encodes them. */
  const uint8_t* data;
  size_t size;
} poppack_lite_value;

/* Gives the value that a map has for `key`, or fails with NOT_FOUND. `value` may be `map`. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_member(const poppack_lite_value* map,
                                                             const char* key,
                                                             poppack_lite_value* value);
/* Takes the first item off your copy of a list or a map, or fails with NOT_FOUND if none is left.
 * `key` may be NULL. The three must be different objects. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_next(poppack_lite_value* items,
                                                           poppack_lite_value* key,
                                                           poppack_lite_value* value);

/* ---- Opening ---- */

/* A file, and what the reader may use to read it. Set `size`, and either `data` or `read`. */
typedef struct poppack_lite_input {
  /* The file's exact size, and not that of the partition that holds it. */
  uint64_t size;
  /* The file in memory, at any address. It is used in place, so it must not change while it is
   * open. If it could, as external flash or a mapping of a shared file can, use `read`. */
  const void* data;
  /* Copies bytes of the file to `out`, and returns `size` if it succeeds. The reader copies first
   * and then checks the copy, so a second read may safely give different bytes. */
  size_t (*read)(void* context, uint64_t offset, void* out, size_t size);
  /* Only for compressed payloads. Decodes one Zstandard frame, and returns its decoded size, or on
   * failure any number but `capacity`. ZSTD_decompress() does that. */
  size_t (*zstd)(void* context, void* out, size_t capacity, const void* frame, size_t size);
  /* Is passed to both functions. */
  void* context;
  /* Memory at any address. An uncompressed file in `data` needs 300 bytes for each segment. With
   * `read`, add the size of its indexes and 256 bytes. A compressed payload needs up to three times
   * its size, and at most 3 MiB. Keys need 4 bytes a section, and with `read` the signature's size.
   */
  void* scratch;
  size_t scratch_size;
} poppack_lite_input;

/* What one writer wrote. A file has several segments after an append, or if it is signed. */
typedef struct poppack_lite_segment {
  struct poppack_lite_segment* next; /* NULL after the last. */
  poppack_lite_value attributes;     /* A map. */
  size_t first_section;
  size_t section_count;
  size_t program_count;
  /* It was recovered from a file that lost sections. Signatures do not cover this mark. */
  bool is_incomplete;

  uint64_t start_;
  const uint8_t* index_;
  const uint8_t* vectors_[6];
  uint32_t* signed_chunks_;
  uint8_t footer_[128];
} poppack_lite_segment;

/* The keys that you trust, and your functions to check signatures with. */
typedef struct poppack_lite_trust {
  /* Key ids, as `poppack keygen` and `popinspect verify --key` print them. Each is a public key in
   * lower-case hex: 64 digits for Ed25519, or 66 for P-256. Any other text, such as PEM, is an
   * INVALID_ARGUMENT. A signature by any one of the keys is enough. */
  const char* const* keys;
  size_t key_count;
  /* SHA-256, of one message at a time. After an error, a message may be left unfinished. */
  void (*sha256_start)(void* context);
  void (*sha256_add)(void* context, const void* data, size_t size);
  void (*sha256_finish)(void* context, uint8_t hash[32]);
  /* Each returns 1 if the signature of the message holds, and anything else if not. You need only
   * the one for your keys. `p256` is ECDSA with SHA-256: its key is a compressed point, and its
   * signature is r and then s, both big-endian. */
  int (*ed25519)(void* context, const uint8_t key[32], const void* message, size_t size,
                 const uint8_t signature[64]);
  int (*p256)(void* context, const uint8_t key[33], const void* message, size_t size,
              const uint8_t signature[64]);
  /* Is passed to each function. */
  void* context;
} poppack_lite_trust;

/* An open file. If opening fails, it has no segments and no sections. After you open it again, find
 * its sections again too. */
typedef struct poppack_lite_reader {
  poppack_lite_segment* segments; /* The first. */
  size_t section_count;
  const char* signed_by; /* The trusted key whose signature was checked, or NULL. */
  /* The scratch size that is enough for every call so far, even one that failed for lack of it.
   * Opening with keys may ask more than once, as it learns more of the file. */
  size_t scratch_needed;

  poppack_lite_input input_;
  poppack_lite_trust trust_;
  const uint8_t* signed_hashes_;
  size_t scratch_used_;
  const uint8_t* held_;
  const uint8_t* held_entry_;
  uint32_t held_number_;
} poppack_lite_reader;

/* Gives the program's hash if the file is whole, and has an executable and only one program hash.
 * Another whole file is NOT_FOUND. This reads just the header and the footers, and needs no
 * scratch. It checks no signature: for that, open the file and call poppack_lite_program_hash(). */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_probe(const poppack_lite_input* input,
                                                            poppack_lite_hash* hash);

/* Checks the file's structure and all its descriptors, but reads no payload. It copies `input`. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_open(poppack_lite_reader* reader,
                                                           const poppack_lite_input* input);

/* The same, but requires a signature by a trusted key. The reader then hides the signatures, and
 * gives only what was signed. It copies `trust` too. Hundreds of aliases of a section whose
 * descriptor is hundreds of times the size of theirs are LIMIT_EXCEEDED. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_open_signed(poppack_lite_reader* reader,
                                                                  const poppack_lite_input* input,
                                                                  const poppack_lite_trust* trust);

/* ---- Finding sections ---- */

/* The kinds of section. Files from later releases may have others. */
enum {
  POPPACK_LITE_EXECUTABLE = 1,
  POPPACK_LITE_METADATA = 2,
  POPPACK_LITE_OPAQUE = 3,
  POPPACK_LITE_TENSOR = 4,
  POPPACK_LITE_FEED = 5,
  POPPACK_LITE_SIGNATURE = 6
};

/* You may copy it. If a call fails to give one, it is left empty, and reading it fails. */
typedef struct poppack_lite_section {
  size_t number;  /* For poppack_lite_section_at(). */
  size_t tied_to; /* For an alias, its original's number. Otherwise its own. */
  const poppack_lite_segment* segment;
  unsigned kind;
  poppack_lite_text name;
  poppack_lite_text program;
  poppack_lite_text format;
  poppack_lite_value attributes;  /* A map. */
  poppack_lite_text element_type; /* Of a tensor or a feed, such as "f32". */
  size_t rank;                    /* The same: see poppack_lite_extent(). */
  uint64_t size;                  /* Of the payload, after any decompression. */
  poppack_lite_hash digest;       /* Identifies the payload's content. */
  bool is_viewable;               /* The payload lies in `data` as one uncompressed run. */

  poppack_lite_reader* reader_;
} poppack_lite_section;

/* A property, such as {"arch", "cortex-m4"}, or a feature, such as {"dsp", NULL}. */
typedef struct poppack_lite_term {
  const char* key;
  const char* value;
} poppack_lite_term;

/* All that a device has. A section fits it if the section's own target asks for nothing else. */
typedef struct poppack_lite_target {
  const poppack_lite_term* terms;
  size_t term_count;
} poppack_lite_target;

/* What to do if segments hold different sections of one kind, program, name and target. */
typedef enum poppack_lite_on_conflict {
  POPPACK_LITE_REFUSE,
  POPPACK_LITE_TAKE_FIRST,
  POPPACK_LITE_TAKE_LAST
} poppack_lite_on_conflict;

typedef struct poppack_lite_query {
  unsigned kind; /* This and `name` are required. */
  const char* name;
  /* Takes this program's own section, or else one that states no program. NULL matches any. */
  const char* program;
  /* What the device runs, best first. The variant that fits the earliest target is taken, but one
   * that states no "arch" only if no other fits. Then the one that states the most terms wins. With
   * no targets, every variant matches. */
  const poppack_lite_target* targets;
  size_t target_count;
  poppack_lite_on_conflict on_conflict;
} poppack_lite_query;

POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_find(poppack_lite_reader* reader,
                                                           const poppack_lite_query* query,
                                                           poppack_lite_section* section);

/* Lists the file: the sections are numbered from 0, in file order, up to `section_count`. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_section_at(poppack_lite_reader* reader,
                                                                 size_t number,
                                                                 poppack_lite_section* section);

/* The length of an axis of a tensor, or of a feed's item. It is 0 for an axis beyond the rank. */
uint64_t poppack_lite_extent(const poppack_lite_section* section, size_t axis);

/* Gives the whole descriptor, with its target and any metadata, as the map that spec/format.md
 * calls the canonical descriptor. The map needs room in the scratch space, and lasts until you next
 * describe, read or check. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_describe(const poppack_lite_section* section,
                                                               poppack_lite_value* map);

/* Gives a program's hash. If `program` is NULL, it answers as the probe does. To choose among
 * builds that have thousands of variants each is LIMIT_EXCEEDED. */
POPPACK_LITE_CHECKED poppack_lite_status
poppack_lite_program_hash(const poppack_lite_reader* reader, const char* program,
                          poppack_lite_on_conflict choice, poppack_lite_hash* hash);

/* Lists a segment's programs, numbered from 0 up to its `program_count`. */
POPPACK_LITE_CHECKED poppack_lite_status
poppack_lite_program_at(const poppack_lite_segment* segment, size_t number, poppack_lite_text* name,
                        poppack_lite_hash* hash);

/* ---- Reading payloads ----
 *
 * A payload is checked in chunks of 1 MiB, so each call reads all of each chunk that it touches.
 * The reader remembers the last chunk if that is in `data` or fits in the scratch space. So for
 * many small reads through `read`, add 1 MiB and 4 KiB to the scratch space that opening needed. */

/* Copies or decodes `size` bytes of the payload, from `offset`. If it fails, `out` holds zeros. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_read(const poppack_lite_section* section,
                                                           uint64_t offset, void* out, size_t size);

/* Checks those bytes where they lie, and gives their address, or NULL if it fails. A payload has
 * the alignment that its writer gave it, at least 64 bytes, if the input's `data` has that too.
 * After the first segment, only up to 4096 bytes of that is sure. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_view(const poppack_lite_section* section,
                                                           uint64_t offset, uint64_t size,
                                                           const void** bytes);

/* Checks the whole payload as it is now, as before you accept an update. */
POPPACK_LITE_CHECKED poppack_lite_status poppack_lite_check(const poppack_lite_section* section);

#ifdef __cplusplus
}
#endif

#endif
