/* Poppack's small reader: see poppack_lite.h. The terms and the rules are those of spec/format.md.
 *
 * It is one file so that it can be copied. Each part uses only those above it. Opening checks every
 * index and descriptor, so the parts after it follow their offsets with no further checks. */

#include "poppack_lite.h"

#include <string.h>

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include "xxhash.h"

#if XXH_VERSION_MAJOR != 0 || XXH_VERSION_MINOR != 8
#error "Poppack's small reader needs version 0.8 of xxhash.h"
#endif

/* NOLINTBEGIN(readability-implicit-bool-conversion): in C, each comparison is an int. */

typedef poppack_lite_status Status;
typedef poppack_lite_text Text;
typedef poppack_lite_value Value;
typedef poppack_lite_input Input;
typedef poppack_lite_reader Reader;
typedef poppack_lite_segment Segment;
typedef poppack_lite_section Section;

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define TRY(call)                                   \
  do {                                              \
    const Status failure = (call);                  \
    if (failure != POPPACK_LITE_OK) return failure; \
  } while (0)

#define REQUIRE(rule)                         \
  do {                                        \
    if (!(rule)) return POPPACK_LITE_CORRUPT; \
  } while (0)

/* Keeps a large frame out of its caller's, where it would lie under every other call. */
#ifdef __GNUC__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME
#endif

/* For what becomes a single load, which is smaller than a call. GCC sees that too late. */
#if defined(__GNUC__) && defined(__ARM_FEATURE_UNALIGNED)
#define ONE_LOAD inline __attribute__((always_inline))
#else
#define ONE_LOAD
#endif

/* C++ lacks `restrict`, and so by default does Microsoft's C. */
#if defined(__GNUC__) || defined(_MSC_VER)
#define UNSHARED __restrict
#else
#define UNSHARED
#endif

#define CHUNK_SIZE UINT32_C(0x100000)

enum { RECORD_SIZE = 40, FOOTER_SIZE = 128, PAGE_BYTES = 4096, HASH_SIZE = 16 };
enum { CONTIGUOUS, FRAMED, ALIAS, DUPLICATE };
enum { CODEC_RAW, CODEC_ZSTD, CODEC_PLANES };

/* Where the fields of a footer and of the index's structs lie. */
enum {
  FOOTER_MINOR = 10,
  FOOTER_HASH_STATE = 12,
  FOOTER_APPENDED = 13,
  FOOTER_FLAGS = 14,
  FOOTER_SEGMENT_SIZE = 24,
  FOOTER_INDEX_OFFSET = 32,
  FOOTER_INDEX_SIZE = 40,
  FOOTER_INDEX_HASH = 48,
  FOOTER_PROGRAM_HASH = 80,
  FOOTER_KINDS = 96,
  FOOTER_PREVIOUS = 104,
  FOOTER_SECTIONS = 112,
  FOOTER_CHECKSUM = 120
};
enum {
  ENTRY_OFFSET = 16,
  ENTRY_PAYLOAD_SIZE = 24,
  ENTRY_DESCRIPTOR = 32,
  ENTRY_DESCRIPTOR_SIZE = 36,
  ENTRY_FIRST_CHUNK = 40,
  ENTRY_ORIGINAL = 44,
  ENTRY_KIND = 48,
  ENTRY_LAYOUT = 50,
  ENTRY_FILTER = 51,
  ENTRY_ALIGNMENT = 52,
  ENTRY_BYTES = 56
};
enum { CHUNK_OFFSET = 16, CHUNK_STORED_SIZE = 24, CHUNK_CODEC = 28, CHUNK_BYTES = 32 };
enum { KEY_PROGRAM = 4, KEY_SECTION = 8, KEY_BYTES = 12 };

/* The slots of the tables of schema/. */
enum { ENTRIES, CHUNKS, KEYS, DESCRIPTORS, PROGRAMS, SEGMENT_ATTRIBUTES };
enum { KIND, NAME, PROGRAM, FORMAT, TARGET, HASH, ATTRIBUTES, TENSOR, GROUPS, METADATA };
enum { PROPERTIES, FEATURES };
enum { ELEMENT_TYPE, BLOCK_ELEMENTS, BLOCK_BYTES, SHAPE };
enum { FIRST, SECOND }; /* Of a Pair, a ProgramName and a Program. */

/* ---- Bytes, text and hashes ---- */

static ONE_LOAD uint32_t get16(const uint8_t* at) { return at[0] | (uint32_t)at[1] << 8; }

static ONE_LOAD uint32_t get32(const uint8_t* at) {
  return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static ONE_LOAD uint64_t get64(const uint8_t* at) {
  return get32(at) | (uint64_t)get32(at + 4) << 32;
}

static uint64_t getNumber(const uint8_t* at, size_t size) {
  uint64_t number = 0;
  while (size > 0) number = number << 8 | at[--size];
  return number;
}

static void getHash(const uint8_t* at, poppack_lite_hash* hash) {
  hash->low = get64(at);
  hash->high = get64(at + 8);
}

static uint32_t lesser(uint32_t left, uint32_t right) { return left < right ? left : right; }

static uint64_t alignUp(uint64_t offset, uint32_t alignment) {
  return offset + ((0U - (uint32_t)offset) & (alignment - 1));
}

/* A "string" is a u32 size and that many bytes, as in FlatBuffers and in attributes. NULL is the
 * empty string, and the empty vector too. */
static uint32_t countOf(const uint8_t* string) { return string ? get32(string) : 0; }

static bool stringIs(const uint8_t* string, const char* text) {
  const size_t size = strlen(text);
  return countOf(string) == size && (size == 0 || memcmp(string + 4, text, size) == 0);
}

static int compareStrings(const uint8_t* left, const uint8_t* right) {
  const uint32_t leftSize = countOf(left);
  const uint32_t rightSize = countOf(right);
  const uint32_t shared = lesser(leftSize, rightSize);
  const int order = shared > 0 ? memcmp(left + 4, right + 4, shared) : 0;
  return order != 0 ? order : (leftSize > rightSize) - (leftSize < rightSize);
}

static void getText(const uint8_t* string, Text* text) {
  text->data = string ? (const char*)string + 4 : "";
  text->size = countOf(string);
}

static bool isUtf8(const uint8_t* string) {
  const uint8_t* at = string + 4;
  const uint8_t* const end = at + get32(string);
  while (at < end) {
    uint32_t point = *at++;
    if (point < 0x80) continue;
    if (point < 0xC2 || point > 0xF4) return false;
    const unsigned more = point < 0xE0 ? 1 : point < 0xF0 ? 2 : 3;
    point &= 0x3FU >> more;
    for (unsigned i = 0; i < more; ++i) {
      if (at == end || *at >> 6 != 2) return false;
      point = point << 6 | (*at++ & 0x3FU);
    }
    const bool isOverlong = point >> (5 * more + 1) == 0;
    const bool isSurrogate = point >> 11 == 0xD800 >> 11;
    if (isOverlong || isSurrogate || point > 0x10FFFF) return false;
  }
  return true;
}

static uint64_t hash64(const void* data, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

#ifdef POPPACK_LITE_AVX2
void poppackLiteHashAvx2(const void* data, size_t size, uint64_t* low, uint64_t* high);
#endif

static XXH128_hash_t hash128(const void* data, size_t size) {
#ifdef POPPACK_LITE_AVX2
  if (__builtin_cpu_supports("avx2")) {
    XXH128_hash_t hash;
    poppackLiteHashAvx2(data, size, &hash.low64, &hash.high64);
    return hash;
  }
#endif
  return XXH3_128bits(data, size);
}

static bool hashIs(XXH128_hash_t hash, const uint8_t* stated) {
  return hash.low64 == get64(stated) && hash.high64 == get64(stated + 8);
}

static bool hasHash(const uint8_t* data, size_t size, const uint8_t* stated) {
  return hashIs(hash128(data, size), stated);
}

/* ---- Attributes ---- */

/* Checks the value at `start`, which may end at or before `end`. */
static OWN_FRAME Status parseValue(const uint8_t* start, const uint8_t* end, Value* value) {
  static const uint8_t kHeadSizes[] = {0, 1, 8, 8, 4, 8, 4, 4, 4, 4};
  enum { IN_LIST, BEFORE_FIRST_KEY };
  struct {
    uint32_t left;
    uint32_t key; /* One of the above, or the offset of a map's latest key. */
  } levels[64];
  size_t depth = 0;
  const uint8_t* at = start;
  for (;;) {
    REQUIRE(at < end && *at < sizeof kHeadSizes && kHeadSizes[*at] < end - at);
    const unsigned type = *at++;
    const uint8_t* const head = at;
    const uint64_t number = getNumber(head, kHeadSizes[type]);
    at += kHeadSizes[type];
    if (depth == 0) {
      value->type = (poppack_lite_type)type;
      value->number = number;
      value->data = at;
    }
    const uint32_t count = (uint32_t)number;
    REQUIRE(type != POPPACK_LITE_BOOL || count <= 1);
    if (type == POPPACK_LITE_STRING || type == POPPACK_LITE_BYTES) {
      REQUIRE(count <= (size_t)(end - at) && (type == POPPACK_LITE_BYTES || isUtf8(head)));
      at += count;
    } else if (type >= POPPACK_LITE_LIST && count > 0) {
      if (depth == COUNT_OF(levels)) return POPPACK_LITE_LIMIT_EXCEEDED;
      levels[depth].left = count;
      levels[depth++].key = type == POPPACK_LITE_MAP ? BEFORE_FIRST_KEY : IN_LIST;
    }

    while (depth > 0 && levels[depth - 1].left == 0) --depth;
    if (depth == 0) break;
    --levels[depth - 1].left;
    uint32_t* const key = &levels[depth - 1].key;
    if (*key == IN_LIST) continue;
    REQUIRE(end - at >= 4 && get32(at) <= (size_t)(end - at) - 4 && isUtf8(at));
    REQUIRE(*key == BEFORE_FIRST_KEY || compareStrings(start + *key, at) < 0);
    *key = (uint32_t)(at - start);
    at += 4 + get32(at);
  }
  value->size = (size_t)(at - value->data);
  return POPPACK_LITE_OK;
}

static Status checkAttributes(const uint8_t* vector) {
  if (countOf(vector) == 0) return POPPACK_LITE_OK;
  const uint8_t* const end = vector + 4 + get32(vector);
  Value map;
  TRY(parseValue(vector + 4, end, &map));
  REQUIRE(map.type == POPPACK_LITE_MAP && map.number > 0 && map.data + map.size == end);
  return POPPACK_LITE_OK;
}

/* `bytes` are those of a sound map, or none. */
static void getMap(const uint8_t* bytes, size_t size, Value* map) {
  memset(map, 0, sizeof *map);
  map->type = POPPACK_LITE_MAP;
  if (size == 0) return;
  map->number = get32(bytes + 1);
  map->data = bytes + 5;
  map->size = size - 5;
}

static void getAttributes(const uint8_t* vector, Value* map) {
  getMap(vector ? vector + 4 : NULL, countOf(vector), map);
}

Status poppack_lite_next(Value* items, Value* key, Value* value) {
  const uint8_t* at = items->data;
  memset(value, 0, sizeof *value);
  if (key) memset(key, 0, sizeof *key);
  if (items->type < POPPACK_LITE_LIST) return POPPACK_LITE_INVALID_ARGUMENT;
  if (items->number == 0) return POPPACK_LITE_NOT_FOUND;
  const uint8_t* const end = at + items->size;
  if (items->type == POPPACK_LITE_MAP) {
    if (key) {
      key->type = POPPACK_LITE_STRING;
      key->number = key->size = get32(at);
      key->data = at + 4;
    }
    at += 4 + get32(at);
  }
  TRY(parseValue(at, end, value));
  --items->number;
  items->data = value->data + value->size;
  items->size = (size_t)(end - items->data);
  return POPPACK_LITE_OK;
}

Status poppack_lite_member(const Value* map, const char* key, Value* value) {
  Value rest = *map;
  if (rest.type == POPPACK_LITE_LIST) rest.type = POPPACK_LITE_NULL;
  if (!key) key = "";
  for (;;) {
    const uint8_t* const string = rest.data;
    TRY(poppack_lite_next(&rest, NULL, value));
    if (stringIs(string, key)) return POPPACK_LITE_OK;
  }
}

/* ---- FlatBuffers that have been verified. NULL stands for what is absent. ---- */

static const uint8_t* follow(const uint8_t* place) { return place ? place + get32(place) : NULL; }

static uint32_t fieldOffset(const uint8_t* table, unsigned slot) {
  const uint32_t back = get32(table);
  const uint8_t* const vtable = back >> 31 ? table + (0U - back) : table - back;
  return 4 + 2 * slot < get16(vtable) ? get16(vtable + 4 + 2 * slot) : 0;
}

static const uint8_t* fieldOf(const uint8_t* table, unsigned slot) {
  const uint32_t offset = table ? fieldOffset(table, slot) : 0;
  return offset > 0 ? table + offset : NULL;
}

/* The string, vector or table that a field refers to. */
static const uint8_t* childOf(const uint8_t* table, unsigned slot) {
  return follow(fieldOf(table, slot));
}

/* The string or table that an element of a vector refers to. */
static const uint8_t* elementOf(const uint8_t* vector, size_t number) {
  return follow(vector + 4 + 4 * number);
}

static uint32_t numberOf(const uint8_t* table, unsigned slot, uint32_t absent) {
  const uint8_t* const place = fieldOf(table, slot);
  return place ? get32(place) : absent;
}

/* ---- Tensors ---- */

/* Returns 0 for a type that is not standard. */
static unsigned bitsOfType(const uint8_t* name) {
  static const uint8_t kBits[] = {32, 16, 8, 64, 128, 6, 4, 2, 1};
  /* A line for each of those. */
  static const char kNames[] =
      "f32 i32 u32 c32\n"
      "f16 bf16 i16 u16\n"
      "i8 u8 bool f8e3m4 f8e4m3 f8e4m3b11fnuz f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz f8e8m0fnu\n"
      "f64 i64 u64 c64\n"
      "c128\n"
      "f6e2m3fn f6e3m2fn\n"
      "i4 u4 f4e2m1fn\n"
      "i2 u2\n"
      "i1 u1\n";
  const uint8_t* bits = kBits;
  for (const char* at = kNames; *at; ++at) {
    const char* const start = at;
    while (*at > ' ') ++at;
    const size_t size = (size_t)(at - start);
    if (size == get32(name) && memcmp(start, name + 4, size) == 0) return *bits;
    if (*at == '\n') ++bits;
  }
  return 0;
}

/* Returns the remainder. On a 32-bit CPU, the compiler's own division would take 750 bytes. */
static uint64_t divide(uint64_t* number, uint64_t divisor) {
  uint64_t rest = 0;
  for (int i = 0; i < 64 && divisor > 1; ++i) {
    const bool carries = rest >> 63 != 0;
    rest = rest << 1 | *number >> 63;
    *number <<= 1;
    if (carries || rest >= divisor) {
      rest -= divisor;
      *number |= 1;
    }
  }
  return rest;
}

/* Returns false if the product does not fit. It is then not zero either. */
static bool multiply(uint64_t* product, uint64_t factor) {
  uint64_t most = UINT64_MAX;
  if ((*product | factor) > UINT32_MAX) divide(&most, factor);
  if (*product > most) return false;
  *product *= factor;
  return true;
}

/* Checks a TensorInfo whose block sizes are above zero, and gives its byte size. */
static Status measureTensor(const uint8_t* tensor, uint64_t* size) {
  const uint32_t blockElements = numberOf(tensor, BLOCK_ELEMENTS, 1);
  const uint32_t blockBytes = numberOf(tensor, BLOCK_BYTES, 0);
  const unsigned bits = bitsOfType(childOf(tensor, ELEMENT_TYPE));
  if (bits > 0) {
    unsigned elements = 1;
    while (elements * bits % 8 != 0) elements *= 2;
    REQUIRE(blockElements == elements && blockBytes == elements * bits / 8);
  }

  const uint8_t* const shape = childOf(tensor, SHAPE);
  uint64_t count = 1;
  bool fits = true;
  REQUIRE(countOf(shape) <= 64);
  for (size_t axis = 0; axis < countOf(shape); ++axis) {
    if (!multiply(&count, get64(shape + 4 + 8 * axis))) fits = false;
  }
  REQUIRE(fits || count == 0);

  uint64_t rest = divide(&count, blockElements) * blockBytes + (blockElements - 1);
  divide(&rest, blockElements);
  *size = count;
  REQUIRE(multiply(size, blockBytes) && *size <= UINT64_MAX - rest);
  *size += rest;
  return POPPACK_LITE_OK;
}

/* ---- The schemas, and a walk over a FlatBuffer ---- */

enum { IS_NUMBER, IS_BOOL, IS_DIRECTION, IS_HASH, IS_RAW, IS_STRING, IS_TABLE };
enum {
  VECTOR = 1,
  REQUIRED = 2,
  NULLABLE = 4,   /* An absent table is null, and not one of defaults. */
  ONE = 8,        /* The default. */
  NONZERO = 16,   /* A number is above zero, or a string is not empty. */
  ASCENDING = 32, /* Each is above the one before it in the enclosing vector. */
  AS_MAP = 64     /* A vector of pairs is a canonical map, whose keys have this too. */
};

/* A table's fields are in the order of their canonical keys. Without keys, they form a list. */
typedef struct Field {
  const char* key;
  const struct Field* fields;
  unsigned fieldCount : 4;
  unsigned slot : 4;
  unsigned type : 3;
  unsigned size : 6; /* Of the field, or of an element of its vector. */
  unsigned flags : 7;
} Field;

#define PLAIN(key, slot, type, size, flags) \
  { key, NULL, 0, slot, type, size, flags }
#define NUMBER(key, slot, size, flags) PLAIN(key, slot, IS_NUMBER, size, flags)
#define STRING(key, slot, flags) PLAIN(key, slot, IS_STRING, 4, flags)
#define TABLE(key, slot, fields, flags) \
  { key, fields, COUNT_OF(fields), slot, IS_TABLE, 4, flags }

static const Field kProperty[] = {STRING(NULL, FIRST, REQUIRED | ASCENDING | AS_MAP),
                                  STRING(NULL, SECOND, REQUIRED)};
static const Field kOption[] = {STRING(NULL, FIRST, REQUIRED), STRING(NULL, SECOND, REQUIRED)};
static const Field kProgramName[] = {NUMBER(NULL, FIRST, 4, ASCENDING),
                                     STRING(NULL, SECOND, REQUIRED)};
static const Field kTarget[] = {STRING("features", FEATURES, VECTOR | ASCENDING),
                                TABLE("properties", PROPERTIES, kProperty, VECTOR | AS_MAP)};
static const Field kTensor[] = {NUMBER("block_bytes", BLOCK_BYTES, 4, NONZERO),
                                NUMBER("block_elements", BLOCK_ELEMENTS, 4, ONE | NONZERO),
                                NUMBER("shape", SHAPE, 8, VECTOR),
                                STRING("type", ELEMENT_TYPE, REQUIRED | NONZERO)};
static const Field kAnchor[] = {PLAIN("direction", 3, IS_DIRECTION, 1, 0),
                                STRING("handle", 1, 0),
                                STRING("name", 0, 0),
                                PLAIN("per_replica", 4, IS_BOOL, 1, 0),
                                NUMBER("programs", 5, 4, VECTOR),
                                TABLE("tensor", 2, kTensor, REQUIRED)};
static const Field kMetadata[] = {TABLE("anchors", 0, kAnchor, VECTOR),
                                  NUMBER("device_count", 6, 4, ONE),
                                  TABLE("device_options", 12, kOption, VECTOR),
                                  TABLE("engine_options", 11, kOption, VECTOR),
                                  NUMBER("iterations", 9, 8, ONE),
                                  NUMBER("load", 1, 4, VECTOR),
                                  NUMBER("main", 2, 4, VECTOR),
                                  NUMBER("process_count", 7, 4, ONE),
                                  TABLE("program_names", 4, kProgramName, VECTOR),
                                  NUMBER("replication_factor", 5, 4, ONE | NONZERO),
                                  NUMBER("save", 3, 4, VECTOR),
                                  STRING("seed_handle", 10, 0),
                                  PLAIN("training", 8, IS_BOOL, 1, 0)};
static const Field kDescriptor[] = {PLAIN("attributes", ATTRIBUTES, IS_RAW, 1, VECTOR),
                                    STRING("format", FORMAT, 0),
                                    PLAIN("hash", HASH, IS_HASH, HASH_SIZE, NULLABLE),
                                    NUMBER("kind", KIND, 2, NONZERO),
                                    TABLE("metadata", METADATA, kMetadata, NULLABLE),
                                    STRING("name", NAME, 0),
                                    STRING("program", PROGRAM, 0),
                                    NUMBER("replica_groups", GROUPS, 4, ONE | NONZERO),
                                    TABLE("target", TARGET, kTarget, 0),
                                    TABLE("tensor", TENSOR, kTensor, NULLABLE)};
static const Field kProgram[] = {STRING(NULL, FIRST, REQUIRED | ASCENDING | AS_MAP),
                                 PLAIN(NULL, SECOND, IS_HASH, HASH_SIZE, REQUIRED)};
/* In the order of its slots. */
static const Field kIndex[] = {PLAIN(NULL, ENTRIES, IS_RAW, ENTRY_BYTES, VECTOR | REQUIRED),
                               PLAIN(NULL, CHUNKS, IS_RAW, CHUNK_BYTES, VECTOR | REQUIRED),
                               PLAIN(NULL, KEYS, IS_RAW, KEY_BYTES, VECTOR | REQUIRED),
                               PLAIN(NULL, DESCRIPTORS, IS_RAW, 1, VECTOR | REQUIRED),
                               TABLE(NULL, PROGRAMS, kProgram, VECTOR | REQUIRED | AS_MAP),
                               PLAIN(NULL, SEGMENT_ATTRIBUTES, IS_RAW, 1, VECTOR | REQUIRED)};
static const Field kDescriptorRoot = TABLE(NULL, 0, kDescriptor, 0);
static const Field kTargetRoot = TABLE(NULL, 0, kTarget, 0);
static const Field kIndexRoot = TABLE(NULL, 0, kIndex, 0);

/* A field, or an element of a vector. `place` holds its value, or the offset to that. */
typedef struct Node {
  const Field* field;
  const uint8_t* place;
  uint32_t visited;
  bool isVector;
} Node;

/* The longest path is descriptor, metadata, anchors, anchor, tensor, shape and extent. */
enum { LONGEST_PATH = 7 };

static Node* enter(Node* node, const Field* field, const uint8_t* place) {
  node->field = field;
  node->place = place;
  node->visited = 0;
  node->isVector = (field->flags & VECTOR) != 0;
  return node;
}

static bool isNull(const Node* node) { return !node->place && node->field->flags & NULLABLE; }

static uint32_t childCount(const Node* node) {
  if (node->field->type == IS_RAW || isNull(node)) return 0;
  return node->isVector ? countOf(follow(node->place)) : node->field->fieldCount;
}

/* Returns the node after this one, depth first, or NULL. It looks only inside visited nodes. */
static Node* nextNode(const Node* path, Node* node) {
  while (node->visited == childCount(node)) {
    if (node == path) return NULL;
    --node;
  }
  const uint8_t* const parent = follow(node->place);
  const uint32_t number = node->visited++;
  if (node->isVector) {
    enter(node + 1, node->field, parent + 4 + number * node->field->size)->isVector = false;
    return node + 1;
  }
  const Field* const field = &node->field->fields[number];
  return enter(node + 1, field, fieldOf(parent, field->slot));
}

static uint64_t numberAt(const Node* node) {
  if (!node->place) return (node->field->flags & ONE) != 0;
  if (node->field->type == IS_BOOL) return *node->place != 0;
  return getNumber(node->place, node->field->size);
}

/* ---- Verifying a FlatBuffer ---- */

/* It is smaller than 2 GiB, so the sum of two offsets in it fits in 32 bits. */
typedef struct Flat {
  const uint8_t* data;
  uint32_t size;
  uint32_t unspent; /* Bounds the bytes of strings and vectors, however often they are shared. */
} Flat;

static bool holds(const Flat* flat, uint32_t offset, uint32_t count, uint32_t size) {
  const uint32_t alignment = (size | 8) & (0U - (size | 8));
  return offset <= flat->size && count <= (flat->size - offset) / size &&
         (count == 0 || (offset & (alignment - 1)) == 0);
}

static Status verifyTable(const Flat* flat, uint32_t offset, const Field* table) {
  const uint32_t vtable = offset - get32(flat->data + offset);
  REQUIRE(holds(flat, vtable, 1, 2));
  const uint32_t vtableSize = get16(flat->data + vtable);
  REQUIRE(vtableSize % 2 == 0 && holds(flat, vtable, vtableSize, 1));
  for (const Field* field = table->fields; field < table->fields + table->fieldCount; ++field) {
    const uint32_t within = fieldOffset(flat->data + offset, field->slot);
    const uint32_t size = field->flags & VECTOR ? 4 : field->size;
    REQUIRE(within > 0 ? holds(flat, offset + within, 1, size) : !(field->flags & REQUIRED));
  }
  return POPPACK_LITE_OK;
}

/* Verifies the string, vector or table that a node refers to, but not what that refers to. */
static Status verifyReference(Flat* flat, const Node* node) {
  const uint32_t distance = get32(node->place);
  const uint32_t offset = (uint32_t)(node->place - flat->data) + distance;
  REQUIRE(distance > 0 && distance < flat->size && holds(flat, offset, 1, 4));
  if (!node->isVector && node->field->type == IS_TABLE) {
    return verifyTable(flat, offset, node->field);
  }
  const uint8_t* const vector = flat->data + offset;
  const uint32_t count = get32(vector);
  const uint32_t size = node->isVector ? node->field->size : 1;
  REQUIRE(holds(flat, offset + 4, count, size) && count * size <= flat->unspent);
  flat->unspent -= count * size;
  REQUIRE(node->isVector ||
          (offset + 4 + count < flat->size && vector[4 + count] == 0 && isUtf8(vector)));
  return POPPACK_LITE_OK;
}

static OWN_FRAME Status verifyFlat(const uint8_t* data, uint32_t size, const Field* root) {
  Flat flat = {data, size, size};
  Node path[LONGEST_PATH];
  Node previous = {NULL, NULL, 0, false};
  REQUIRE(size >= 4);
  for (Node* node = enter(path, root, data); node; node = nextNode(path, node)) {
    const Field* const field = node->field;
    if (node->place && (node->isVector || field->type >= IS_STRING)) {
      TRY(verifyReference(&flat, node));
    }
    if (node->isVector) {
      previous.field = NULL;
      continue;
    }
    const bool isString = field->type == IS_STRING;
    if (field->flags & NONZERO) {
      REQUIRE((isString ? countOf(follow(node->place)) : numberAt(node)) > 0);
    }
    if (field->flags & ASCENDING) {
      REQUIRE(!previous.field ||
              (isString ? compareStrings(follow(previous.place), follow(node->place)) < 0
                        : numberAt(&previous) < numberAt(node)));
      previous = *node;
    }
    REQUIRE(field->type != IS_DIRECTION || numberAt(node) <= 2);
    if (field == &kTensor[COUNT_OF(kTensor) - 1]) {
      uint64_t bytes;
      TRY(measureTensor(follow(node[-1].place), &bytes));
    }
  }
  return POPPACK_LITE_OK;
}

/* ---- Canonical bytes ---- */

typedef struct Sink {
  void (*add)(void* context, const void* data, size_t size);
  void* context;
} Sink;

static void putBytes(const Sink* sink, const void* data, size_t size) {
  if (size > 0) sink->add(sink->context, data, size);
}

static void putNumber(const Sink* sink, size_t size, uint64_t number) {
  uint8_t bytes[8];
  for (size_t i = 0; i < sizeof bytes; ++i, number >>= 8) bytes[i] = (uint8_t)number;
  putBytes(sink, bytes, size);
}

static void putTag(const Sink* sink, poppack_lite_type type) { putNumber(sink, 1, type); }

static void putHead(const Sink* sink, poppack_lite_type type, size_t count) {
  putTag(sink, type);
  putNumber(sink, 4, count);
}

static void putUnsigned(const Sink* sink, uint64_t number) {
  putTag(sink, POPPACK_LITE_UINT);
  putNumber(sink, 8, number);
}

static void putText(const Sink* sink, const void* text, size_t size) {
  putNumber(sink, 4, size);
  putBytes(sink, text, size);
}

static void putHash(const Sink* sink, const uint8_t* hash) {
  char text[2 * HASH_SIZE];
  for (size_t i = 0; i < sizeof text; ++i) {
    text[sizeof text - 1 - i] = "0123456789abcdef"[hash[i / 2] >> i % 2 * 4 & 15];
  }
  putTag(sink, POPPACK_LITE_STRING);
  putText(sink, text, sizeof text);
}

static void putNode(const Sink* sink, const Node* node) {
  const Field* const field = node->field;
  const bool asMap = (field->flags & AS_MAP) != 0;
  if (isNull(node)) {
    putTag(sink, POPPACK_LITE_NULL);
  } else if (field->type == IS_RAW) {
    Value map;
    getAttributes(follow(node->place), &map);
    putHead(sink, POPPACK_LITE_MAP, (size_t)map.number);
    putBytes(sink, map.data, map.size);
  } else if (node->isVector) {
    putHead(sink, asMap ? POPPACK_LITE_MAP : POPPACK_LITE_LIST, childCount(node));
  } else if (field->type == IS_TABLE) {
    const poppack_lite_type type = field->fields->key ? POPPACK_LITE_MAP : POPPACK_LITE_LIST;
    if (!asMap) putHead(sink, type, field->fieldCount);
  } else if (field->type == IS_STRING) {
    Text text;
    getText(follow(node->place), &text);
    if (!asMap) putTag(sink, POPPACK_LITE_STRING);
    putText(sink, text.data, text.size);
  } else if (field->type == IS_HASH) {
    putHash(sink, node->place);
  } else if (field->type == IS_BOOL) {
    putTag(sink, POPPACK_LITE_BOOL);
    putNumber(sink, 1, numberAt(node));
  } else {
    putUnsigned(sink, numberAt(node));
  }
}

static void putCanonical(const Sink* sink, const Field* root, const uint8_t* place) {
  Node path[LONGEST_PATH];
  for (Node* node = enter(path, root, place); node; node = nextNode(path, node)) {
    const char* const key = node->field->key;
    if (key && !node[-1].isVector) putText(sink, key, strlen(key));
    putNode(sink, node);
  }
}

static bool areSameNodes(const Node* left, const Node* right) {
  const unsigned type = left->field->type;
  if (childCount(left) != childCount(right)) return false;
  if (type == IS_RAW || (type == IS_STRING && !left->isVector)) {
    return compareStrings(follow(left->place), follow(right->place)) == 0;
  }
  if (type == IS_TABLE || left->isVector) return true;
  if (type == IS_HASH) {
    return left->place && right->place ? memcmp(left->place, right->place, HASH_SIZE) == 0
                                       : left->place == right->place;
  }
  return numberAt(left) == numberAt(right);
}

/* Whether their canonical bytes are equal. It takes only as long as the smaller needs. */
static bool areSame(const Field* root, const uint8_t* left, const uint8_t* right) {
  Node paths[2][LONGEST_PATH];
  Node* one = enter(paths[0], root, left);
  Node* other = enter(paths[1], root, right);
  while (one && areSameNodes(one, other)) {
    one = nextNode(paths[0], one);
    other = nextNode(paths[1], other);
  }
  return !one;
}

/* ---- The header and the chain of footers ---- */

static Status fetch(const Input* input, uint64_t offset, void* out, size_t size) {
  if (!input->data) {
    return input->read(input->context, offset, out, size) == size ? POPPACK_LITE_OK
                                                                  : POPPACK_LITE_IO;
  }
  memcpy(out, (const uint8_t*)input->data + (size_t)offset, size);
  return POPPACK_LITE_OK;
}

/* A header and a footer have their versions and feature bits in the same places. */
static Status checkVersion(const uint8_t* record) {
  enum { DELTA = 2, CROSS_COMPRESSED = 4 };
  const uint64_t features = get64(record + 16);
  if (get16(record + 8) != 1 || features & ~(uint64_t)(DELTA | CROSS_COMPRESSED)) {
    return POPPACK_LITE_UNSUPPORTED_VERSION;
  }
  if (features & DELTA) return POPPACK_LITE_UNSUPPORTED_DELTA;
  return features ? POPPACK_LITE_UNSUPPORTED_CROSS_COMPRESSION : POPPACK_LITE_OK;
}

/* Goes from the last footer to the first. */
typedef struct Chain {
  uint64_t start; /* Of the latest footer's segment, and so the end of the next to be read. */
  uint32_t firstMinor;
  uint8_t footer[FOOTER_SIZE];
} Chain;

static Status startChain(const Input* input, Chain* chain) {
  uint8_t header[RECORD_SIZE];
  const size_t size = input->size < sizeof header ? (size_t)input->size : sizeof header;
  if (size == 0) return POPPACK_LITE_NOT_POPPACK;
  if (!input->data == !input->read || (input->data && (size_t)input->size != input->size)) {
    return POPPACK_LITE_INVALID_ARGUMENT;
  }
  TRY(fetch(input, 0, header, size));
  if (memcmp(header, "\x89POP\r\n\x1A\n", size < 8 ? size : 8) != 0) {
    return POPPACK_LITE_NOT_POPPACK;
  }
  if (size < sizeof header) return POPPACK_LITE_TRUNCATED;
  REQUIRE(hash64(header, 32, 0) == get64(header + 32));
  TRY(checkVersion(header));
  memset(chain, 0, sizeof *chain);
  chain->start = input->size;
  chain->firstMinor = get16(header + FOOTER_MINOR);
  return input->size % PAGE_BYTES == 0 ? POPPACK_LITE_OK : POPPACK_LITE_TRUNCATED;
}

static bool hasExecutable(const uint8_t* footer) {
  return (footer[FOOTER_KINDS] & 1 << POPPACK_LITE_EXECUTABLE) != 0;
}

static bool isIncomplete(const uint8_t* footer) {
  return get16(footer + FOOTER_MINOR) >= 2 && footer[FOOTER_FLAGS] & 1;
}

static Status nextFooter(const Input* input, Chain* chain) {
  static const uint8_t kMagic[] = {0x89, 'P', 'O', 'P', 'F', 'O', 'O', 'T'};
  uint8_t* const footer = chain->footer;
  const bool isLinked = footer[FOOTER_APPENDED] != 0;
  const uint64_t link = get64(footer + FOOTER_PREVIOUS);
  TRY(fetch(input, chain->start - FOOTER_SIZE, footer, FOOTER_SIZE));

  const bool hasMagic = memcmp(footer, kMagic, sizeof kMagic) == 0;
  memcpy(footer, kMagic, sizeof kMagic);
  const uint64_t size = get64(footer + FOOTER_SEGMENT_SIZE);
  const uint64_t checksum = get64(footer + FOOTER_CHECKSUM);
  const bool isSealed = hash64(footer, FOOTER_CHECKSUM, size - FOOTER_SIZE) == checksum;
  if (!hasMagic && !isSealed) return POPPACK_LITE_TRUNCATED;
  REQUIRE(hasMagic && isSealed);
  TRY(checkVersion(footer));

  REQUIRE(footer[FOOTER_HASH_STATE] <= 2 && footer[FOOTER_APPENDED] <= 1);
  REQUIRE(footer[FOOTER_HASH_STATE] > 0 || !hasExecutable(footer));
  REQUIRE(size > 0 && size % PAGE_BYTES == 0 && size <= chain->start);
  const uint64_t indexSize = get64(footer + FOOTER_INDEX_SIZE);
  REQUIRE(indexSize <= size - FOOTER_SIZE &&
          get64(footer + FOOTER_INDEX_OFFSET) == size - FOOTER_SIZE - indexSize);
  REQUIRE(!isLinked || link == checksum);
  chain->start -= size;
  REQUIRE(chain->start > 0 ||
          (!footer[FOOTER_APPENDED] && get16(footer + FOOTER_MINOR) == chain->firstMinor));
  return POPPACK_LITE_OK;
}

/* Whether the footers so far make a valid executable. */
typedef struct Verdict {
  bool hasExecutable, hasHash, isSpoilt;
  uint8_t hash[HASH_SIZE];
} Verdict;

static void judge(Verdict* verdict, const uint8_t* footer) {
  if (hasExecutable(footer)) verdict->hasExecutable = true;
  if (footer[FOOTER_HASH_STATE] == 2 || isIncomplete(footer)) verdict->isSpoilt = true;
  if (footer[FOOTER_HASH_STATE] != 1) return;
  if (verdict->hasHash && memcmp(verdict->hash, footer + FOOTER_PROGRAM_HASH, HASH_SIZE) != 0) {
    verdict->isSpoilt = true;
  }
  verdict->hasHash = true;
  memcpy(verdict->hash, footer + FOOTER_PROGRAM_HASH, HASH_SIZE);
}

static Status conclude(const Verdict* verdict, poppack_lite_hash* hash) {
  if (!verdict->hasExecutable || verdict->isSpoilt) return POPPACK_LITE_NOT_FOUND;
  getHash(verdict->hash, hash);
  return POPPACK_LITE_OK;
}

Status poppack_lite_probe(const Input* input, poppack_lite_hash* hash) {
  Chain chain;
  Verdict verdict = {0};
  memset(hash, 0, sizeof *hash);
  TRY(startChain(input, &chain));
  while (chain.start > 0) {
    TRY(nextFooter(input, &chain));
    judge(&verdict, chain.footer);
  }
  return conclude(&verdict, hash);
}

/* ---- Scratch space ---- */

/* What aligning the caller's space may cost. `scratch_used_` always includes it, so that the size
 * that is needed does not depend on the address. */
enum { SCRATCH_SLACK = 7 };

static bool isScratchShort(const Reader* reader) {
  return reader->scratch_used_ > reader->input_.scratch_size;
}

/* Returns NULL if there is no room, but counts the bytes all the same. To give space back, restore
 * `scratch_used_`. */
static void* take(Reader* reader, size_t size) {
  const size_t used = reader->scratch_used_;
  const size_t sum = used + size;
  reader->scratch_used_ = sum < used ? SIZE_MAX : sum | SCRATCH_SLACK;
  if (reader->scratch_needed < reader->scratch_used_)
    reader->scratch_needed = reader->scratch_used_;
  if (isScratchShort(reader)) return NULL;
  uint8_t* const scratch = (uint8_t*)reader->input_.scratch;
  return scratch + ((0U - (uintptr_t)scratch) & SCRATCH_SLACK) + (used - SCRATCH_SLACK);
}

/* ---- Opening ---- */

static const uint8_t* entryAt(const Segment* segment, size_t number) {
  return segment->vectors_[ENTRIES] + 4 + number * ENTRY_BYTES;
}

static const uint8_t* chunkAt(const Segment* segment, size_t number) {
  return segment->vectors_[CHUNKS] + 4 + number * CHUNK_BYTES;
}

static const uint8_t* keyAt(const Segment* segment, size_t number) {
  return segment->vectors_[KEYS] + 4 + number * KEY_BYTES;
}

static uint32_t lengthOf(const Segment* segment, unsigned vector) {
  return get32(segment->vectors_[vector]);
}

/* The descriptor's FlatBuffer, which starts with the offset to its table. */
static const uint8_t* descriptorOf(const Segment* segment, const uint8_t* entry) {
  return segment->vectors_[DESCRIPTORS] + 4 + get32(entry + ENTRY_DESCRIPTOR);
}

static const uint8_t* originalOf(const Segment* segment, const uint8_t* entry) {
  return entryAt(segment, get32(entry + ENTRY_ORIGINAL));
}

static uint64_t payloadSizeOf(const uint8_t* entry) { return get64(entry + ENTRY_PAYLOAD_SIZE); }

static uint32_t firstChunkSize(uint64_t payloadSize) {
  return payloadSize < CHUNK_SIZE ? (uint32_t)payloadSize : CHUNK_SIZE;
}

static uint32_t keyOf(const uint8_t* string) {
  return (uint32_t)hash64(string ? string + 4 : NULL, countOf(string), 0);
}

static Status checkDescriptor(const uint8_t* descriptor, const uint8_t* entry) {
  TRY(verifyFlat(descriptor, get32(entry + ENTRY_DESCRIPTOR_SIZE), &kDescriptorRoot));
  const uint8_t* const table = follow(descriptor);
  TRY(checkAttributes(childOf(table, ATTRIBUTES)));
  const uint32_t kind = get16(fieldOf(table, KIND));
  const uint8_t* const program = childOf(table, PROGRAM);
  REQUIRE(kind == get16(entry + ENTRY_KIND));
  REQUIRE(countOf(program) > 0 || (kind > POPPACK_LITE_METADATA && !fieldOf(table, HASH)));
  if (kind > POPPACK_LITE_FEED) return POPPACK_LITE_OK;

  const uint8_t* const tensor = childOf(table, TENSOR);
  const uint32_t groups = numberOf(table, GROUPS, 1);
  REQUIRE(kind != POPPACK_LITE_EXECUTABLE || compareStrings(childOf(table, NAME), program) == 0);
  REQUIRE((kind == POPPACK_LITE_METADATA) == (fieldOf(table, METADATA) != NULL));
  REQUIRE((kind >= POPPACK_LITE_TENSOR) == (tensor != NULL));
  REQUIRE(kind == POPPACK_LITE_TENSOR || groups == 1);
  if (!tensor) return POPPACK_LITE_OK;

  uint64_t size;
  TRY(measureTensor(tensor, &size));
  uint64_t payloadSize = payloadSizeOf(entry);
  REQUIRE(kind == POPPACK_LITE_FEED ? size > 0 && divide(&payloadSize, size) == 0
                                    : multiply(&size, groups) && payloadSize == size);
  return POPPACK_LITE_OK;
}

/* Where the next section's parts must be, by the grammar. */
typedef struct Position {
  uint64_t offset;
  uint32_t chunk;
} Position;

static Status checkPayload(const Segment* segment, const uint8_t* entry, Position* next) {
  const bool isFramed = entry[ENTRY_LAYOUT] == FRAMED;
  uint64_t left = payloadSizeOf(entry);
  REQUIRE(get32(entry + ENTRY_FIRST_CHUNK) == next->chunk);
  if (!isFramed && left > 0) {
    const uint32_t alignment = UINT32_C(1) << entry[ENTRY_ALIGNMENT];
    const bool isPaged = left >= CHUNK_SIZE && alignment < PAGE_BYTES;
    next->offset = alignUp(next->offset, isPaged ? (uint32_t)PAGE_BYTES : alignment);
  }
  while (left > 0) {
    REQUIRE(next->chunk < lengthOf(segment, CHUNKS));
    const uint8_t* const chunk = chunkAt(segment, next->chunk++);
    const uint32_t size = firstChunkSize(left);
    const uint32_t stored = get32(chunk + CHUNK_STORED_SIZE);
    REQUIRE(chunk[CHUNK_CODEC] == CODEC_RAW ? stored == size
                                            : isFramed && stored > 0 && stored < size);
    if (isFramed) next->offset += RECORD_SIZE;
    REQUIRE(get64(chunk + CHUNK_OFFSET) == next->offset);
    next->offset += stored;
    left -= size;
  }
  return POPPACK_LITE_OK;
}

static Status checkReference(const Segment* segment, const uint8_t* entry, size_t number) {
  REQUIRE(get32(entry + ENTRY_ORIGINAL) < number);
  const uint8_t* const original = originalOf(segment, entry);
  REQUIRE(original[ENTRY_LAYOUT] != ALIAS && original[ENTRY_LAYOUT] != entry[ENTRY_LAYOUT]);
  REQUIRE(memcmp(entry, original, HASH_SIZE) == 0 &&
          payloadSizeOf(entry) == payloadSizeOf(original) &&
          get32(entry + ENTRY_FIRST_CHUNK) == get32(original + ENTRY_FIRST_CHUNK));
  return POPPACK_LITE_OK;
}

/* Afterwards, every chunk is known to lie within the segment. */
static Status checkSections(const Segment* segment) {
  const uint8_t* const footer = segment->footer_;
  const uint32_t descriptorsSize = lengthOf(segment, DESCRIPTORS);
  Position next = {RECORD_SIZE + lengthOf(segment, SEGMENT_ATTRIBUTES), 0};
  uint32_t descriptorOffset = 0;
  uint8_t kinds[8] = {0};
  REQUIRE(descriptorsSize % 8 == 0);
  for (size_t number = 0; number < segment->section_count; ++number) {
    const uint8_t* const entry = entryAt(segment, number);
    const uint32_t descriptorSize = get32(entry + ENTRY_DESCRIPTOR_SIZE);
    REQUIRE(get32(entry + ENTRY_DESCRIPTOR) == descriptorOffset &&
            descriptorSize <= descriptorsSize - descriptorOffset);
    descriptorOffset += (descriptorSize + 7) & ~UINT32_C(7);
    TRY(checkDescriptor(descriptorOf(segment, entry), entry));
    const uint32_t bit = get16(entry + ENTRY_KIND) < 63 ? entry[ENTRY_KIND] : 63;
    kinds[bit / 8] |= (uint8_t)(1U << bit % 8);

    REQUIRE(get64(entry + ENTRY_OFFSET) == next.offset && entry[ENTRY_LAYOUT] <= DUPLICATE);
    REQUIRE(entry[ENTRY_ALIGNMENT] >= 6 && entry[ENTRY_ALIGNMENT] <= 21);
    next.offset += RECORD_SIZE + descriptorSize;
    TRY(entry[ENTRY_LAYOUT] >= ALIAS ? checkReference(segment, entry, number)
                                     : checkPayload(segment, entry, &next));
    next.offset += RECORD_SIZE;
  }
  REQUIRE(descriptorOffset == descriptorsSize && memcmp(kinds, footer + FOOTER_KINDS, 8) == 0);
  REQUIRE(next.chunk == lengthOf(segment, CHUNKS));
  const uint64_t end = next.offset + RECORD_SIZE + get32(footer + FOOTER_INDEX_SIZE) + FOOTER_SIZE;
  REQUIRE(alignUp(end, PAGE_BYTES) == get64(footer + FOOTER_SEGMENT_SIZE));
  return POPPACK_LITE_OK;
}

/* Keys that differ and match their sections list each section once, so none can hide. */
static Status checkKeys(const Segment* segment) {
  REQUIRE(lengthOf(segment, KEYS) == segment->section_count);
  for (size_t number = 0; number < segment->section_count; ++number) {
    const uint8_t* const key = keyAt(segment, number);
    REQUIRE(get32(key + KEY_SECTION) < segment->section_count);
    const uint8_t* const entry = entryAt(segment, get32(key + KEY_SECTION));
    const uint8_t* const table = follow(descriptorOf(segment, entry));
    REQUIRE(get32(key) == keyOf(childOf(table, NAME)) &&
            get32(key + KEY_PROGRAM) == keyOf(childOf(table, PROGRAM)));
    if (number == 0) continue;
    const uint8_t* const before = key - KEY_BYTES;
    size_t at = 0;
    while (at < KEY_SECTION && get32(before + at) == get32(key + at)) at += 4;
    REQUIRE(get32(before + at) < get32(key + at));
  }
  return POPPACK_LITE_OK;
}

static const uint8_t* programAt(const Segment* segment, size_t number) {
  return elementOf(segment->vectors_[PROGRAMS], number);
}

static Status checkPrograms(const Segment* segment) {
  const uint8_t zero[HASH_SIZE] = {0};
  const uint8_t* only = zero;
  unsigned state = 0;
  for (size_t number = 0; number < segment->program_count && state < 2; ++number) {
    const uint8_t* const hash = fieldOf(programAt(segment, number), SECOND);
    if (state == 0 || memcmp(only, hash, HASH_SIZE) != 0) only = ++state == 1 ? hash : zero;
  }
  REQUIRE(segment->footer_[FOOTER_HASH_STATE] == state &&
          memcmp(segment->footer_ + FOOTER_PROGRAM_HASH, only, HASH_SIZE) == 0);
  return POPPACK_LITE_OK;
}

static Status checkIndex(Segment* segment, const uint8_t* index, uint32_t size) {
  REQUIRE(hasHash(index, size, segment->footer_ + FOOTER_INDEX_HASH));
  TRY(verifyFlat(index, size, &kIndexRoot));
  segment->index_ = follow(index);
  for (unsigned slot = 0; slot < COUNT_OF(kIndex); ++slot) {
    segment->vectors_[slot] = childOf(segment->index_, slot);
  }
  REQUIRE(lengthOf(segment, DESCRIPTORS) == 0 ||
          (size_t)(segment->vectors_[DESCRIPTORS] + 4 - index) % 8 == 0);
  TRY(checkAttributes(segment->vectors_[SEGMENT_ATTRIBUTES]));
  getAttributes(segment->vectors_[SEGMENT_ATTRIBUTES], &segment->attributes);
  segment->section_count = lengthOf(segment, ENTRIES);
  segment->program_count = lengthOf(segment, PROGRAMS);
  segment->is_incomplete = isIncomplete(segment->footer_);
  REQUIRE(segment->section_count == get64(segment->footer_ + FOOTER_SECTIONS));
  TRY(checkSections(segment));
  TRY(checkKeys(segment));
  return checkPrograms(segment);
}

/* Without scratch it still goes through all the footers, to learn how much is needed. */
static Status openSegments(Reader* reader, const Input* given) {
  const Input copy = *given; /* It may be the reader's own. */
  const Input* const input = &reader->input_;
  Chain chain;
  memset(reader, 0, sizeof *reader);
  reader->input_ = copy;
  reader->scratch_used_ = SCRATCH_SLACK;
  if (!input->scratch) reader->input_.scratch_size = 0;
  TRY(startChain(input, &chain));
  while (chain.start > 0) {
    TRY(nextFooter(input, &chain));
    if (get64(chain.footer + FOOTER_INDEX_SIZE) > INT32_MAX) return POPPACK_LITE_LIMIT_EXCEEDED;
    const uint32_t size = get32(chain.footer + FOOTER_INDEX_SIZE);
    const uint64_t offset = chain.start + get64(chain.footer + FOOTER_INDEX_OFFSET);
    Segment* const segment = (Segment*)take(reader, sizeof *segment);
    uint8_t* const room = input->data ? NULL : (uint8_t*)take(reader, size);
    if (isScratchShort(reader)) continue;

    memset(segment, 0, sizeof *segment);
    memcpy(segment->footer_, chain.footer, FOOTER_SIZE);
    segment->start_ = chain.start;
    segment->next = reader->segments;
    reader->segments = segment;
    if (room) TRY(fetch(input, offset, room, size));
    TRY(checkIndex(segment, room ? room : (const uint8_t*)input->data + (size_t)offset, size));
  }
  return isScratchShort(reader) ? POPPACK_LITE_NEEDS_SCRATCH : POPPACK_LITE_OK;
}

/* Numbers the sections, or after a failure hides them. */
static Status finishOpening(Reader* reader, Status status) {
  if (status != POPPACK_LITE_OK) reader->segments = NULL;
  for (Segment* segment = reader->segments; segment; segment = segment->next) {
    segment->first_section = reader->section_count;
    reader->section_count += segment->section_count;
  }
  return status;
}

Status poppack_lite_open(Reader* reader, const Input* input) {
  return finishOpening(reader, openSegments(reader, input));
}

/* ---- Listing ---- */

/* The entry of the section that stores the bytes. */
static const uint8_t* storerOf(const Segment* segment, const uint8_t* entry) {
  while (entry[ENTRY_LAYOUT] >= ALIAS) entry = originalOf(segment, entry);
  return entry;
}

static const uint8_t* entryOf(const Section* section) {
  return entryAt(section->segment, section->number - section->segment->first_section);
}

static void getSection(Reader* reader, const Segment* segment, size_t number, Section* section) {
  const uint8_t* const entry = entryAt(segment, number);
  const uint8_t* const table = follow(descriptorOf(segment, entry));
  const uint8_t* const tensor = childOf(table, TENSOR);
  const size_t tied = entry[ENTRY_LAYOUT] == ALIAS ? get32(entry + ENTRY_ORIGINAL) : number;
  section->number = segment->first_section + number;
  section->tied_to = segment->first_section + tied;
  section->segment = segment;
  section->kind = get16(entry + ENTRY_KIND);
  getText(childOf(table, NAME), &section->name);
  getText(childOf(table, PROGRAM), &section->program);
  getText(childOf(table, FORMAT), &section->format);
  getAttributes(childOf(table, ATTRIBUTES), &section->attributes);
  getText(childOf(tensor, ELEMENT_TYPE), &section->element_type);
  section->rank = countOf(childOf(tensor, SHAPE));
  section->size = payloadSizeOf(entry);
  getHash(entry, &section->digest);
  section->is_viewable =
      reader->input_.data &&
      (section->size == 0 || storerOf(segment, entry)[ENTRY_LAYOUT] == CONTIGUOUS);
  section->reader_ = reader;
}

Status poppack_lite_section_at(Reader* reader, size_t number, Section* section) {
  memset(section, 0, sizeof *section);
  const Segment* segment = reader->segments;
  for (; segment && number >= segment->section_count; segment = segment->next) {
    number -= segment->section_count;
  }
  if (!segment) return POPPACK_LITE_NOT_FOUND;
  getSection(reader, segment, number, section);
  return POPPACK_LITE_OK;
}

uint64_t poppack_lite_extent(const Section* section, size_t axis) {
  if (axis >= section->rank) return 0;
  const uint8_t* const table = follow(descriptorOf(section->segment, entryOf(section)));
  return get64(childOf(childOf(table, TENSOR), SHAPE) + 4 + 8 * axis);
}

/* With no `data`, it only counts. */
typedef struct Output {
  uint8_t* data;
  size_t size;
} Output;

static void addToOutput(void* context, const void* data, size_t size) {
  Output* const output = (Output*)context;
  if (output->data) memcpy(output->data + output->size, data, size);
  output->size = size > SIZE_MAX - output->size ? SIZE_MAX : output->size + size;
}

Status poppack_lite_describe(const Section* section, Value* map) {
  Reader* const reader = section->reader_;
  memset(map, 0, sizeof *map);
  if (!reader) return POPPACK_LITE_INVALID_ARGUMENT;
  const uint8_t* const descriptor = descriptorOf(section->segment, entryOf(section));
  Output output = {NULL, 0};
  const Sink sink = {addToOutput, &output};
  putCanonical(&sink, &kDescriptorRoot, descriptor);

  const size_t used = reader->scratch_used_;
  output.data = (uint8_t*)take(reader, output.size);
  output.size = 0;
  reader->scratch_used_ = used;
  reader->held_ = NULL;
  if (!output.data) return POPPACK_LITE_NEEDS_SCRATCH;
  putCanonical(&sink, &kDescriptorRoot, descriptor);
  getMap(output.data, output.size, map);
  return POPPACK_LITE_OK;
}

Status poppack_lite_program_at(const Segment* segment, size_t number, Text* name,
                               poppack_lite_hash* hash) {
  if (number >= segment->program_count) return POPPACK_LITE_NOT_FOUND;
  getText(childOf(programAt(segment, number), FIRST), name);
  getHash(fieldOf(programAt(segment, number), SECOND), hash);
  return POPPACK_LITE_OK;
}

/* ---- Look-up ---- */

/* Goes through the sections of one kind and name. Those of one program come in file order. */
typedef struct Search {
  const char* name;
  unsigned kind;
  const Segment* segment;
  size_t nextKey; /* 0 at the start of a segment. */
  size_t steps;   /* The segments and keys that it has been through. */

  size_t number; /* In its segment. */
  const uint8_t* entry;
  const uint8_t* descriptor;
  const uint8_t* table;
} Search;

static void startSearch(Search* search, const Reader* reader, unsigned kind, const char* name) {
  memset(search, 0, sizeof *search);
  search->name = name;
  search->kind = kind;
  search->segment = reader->segments;
}

static bool nextMatch(Search* search) {
  const uint32_t wanted = (uint32_t)hash64(search->name, strlen(search->name), 0);
  for (; search->segment; search->segment = search->segment->next, search->nextKey = 0) {
    const Segment* const segment = search->segment;
    ++search->steps;
    for (size_t end = search->nextKey > 0 ? 0 : segment->section_count; search->nextKey < end;) {
      const size_t middle = search->nextKey + (end - search->nextKey) / 2;
      if (get32(keyAt(segment, middle)) < wanted) {
        search->nextKey = middle + 1;
      } else {
        end = middle;
      }
    }
    while (search->nextKey < segment->section_count) {
      const uint8_t* const key = keyAt(segment, search->nextKey++);
      if (get32(key) != wanted) break;
      ++search->steps;
      search->number = get32(key + KEY_SECTION);
      search->entry = entryAt(segment, search->number);
      search->descriptor = descriptorOf(segment, search->entry);
      search->table = follow(search->descriptor);
      if (get16(search->entry + ENTRY_KIND) == search->kind &&
          stringIs(childOf(search->table, NAME), search->name)) {
        return true;
      }
    }
  }
  return false;
}

static bool haveSameTarget(const Search* left, const Search* right) {
  return areSame(&kTargetRoot, fieldOf(left->table, TARGET), fieldOf(right->table, TARGET));
}

/* A feature has no `value`. */
static bool hasTerm(const poppack_lite_target* device, const uint8_t* key, const uint8_t* value) {
  for (size_t i = 0; i < device->term_count; ++i) {
    const poppack_lite_term* const term = &device->terms[i];
    if (!value == !term->value && stringIs(key, term->key) &&
        (!value || stringIs(value, term->value))) {
      return true;
    }
  }
  return false;
}

/* Of two sections, the better is lower in the first of these that differs. */
enum { LACKS_PROGRAM, LACKS_ARCH, DEVICE_TARGET, FEWNESS_OF_TERMS, CRITERIA };

/* Returns false if the section does not fit the device. */
static bool rankTarget(const uint8_t* target, const poppack_lite_query* query, size_t* rank) {
  const uint8_t* const properties = childOf(target, PROPERTIES);
  const uint8_t* const features = childOf(target, FEATURES);
  rank[LACKS_ARCH] = 1;
  rank[FEWNESS_OF_TERMS] = SIZE_MAX - countOf(properties) - countOf(features);
  for (; rank[DEVICE_TARGET] < query->target_count; ++rank[DEVICE_TARGET]) {
    const poppack_lite_target* const device = &query->targets[rank[DEVICE_TARGET]];
    bool fits = true;
    for (size_t i = 0; fits && i < countOf(properties); ++i) {
      const uint8_t* const pair = elementOf(properties, i);
      if (stringIs(childOf(pair, FIRST), "arch")) rank[LACKS_ARCH] = 0;
      fits = hasTerm(device, childOf(pair, FIRST), childOf(pair, SECOND));
    }
    for (size_t i = 0; fits && i < countOf(features); ++i) {
      fits = hasTerm(device, elementOf(features, i), NULL);
    }
    if (fits) return true;
  }
  return false;
}

Status poppack_lite_find(Reader* reader, const poppack_lite_query* query, Section* section) {
  Status status = POPPACK_LITE_NOT_FOUND;
  Search search;
  Search best = {0};
  size_t bestRank[CRITERIA] = {SIZE_MAX};
  startSearch(&search, reader, query->kind, query->name ? query->name : "");
  memset(section, 0, sizeof *section);
  while (nextMatch(&search)) {
    size_t rank[CRITERIA] = {0};
    if (query->target_count > 0 && !rankTarget(childOf(search.table, TARGET), query, rank)) {
      continue;
    }
    const uint8_t* const program = childOf(search.table, PROGRAM);
    if (!query->program) {
      if (best.table && compareStrings(program, childOf(best.table, PROGRAM)) != 0) {
        return POPPACK_LITE_AMBIGUOUS;
      }
    } else if (!stringIs(program, query->program)) {
      if (countOf(program) > 0) continue;
      rank[LACKS_PROGRAM] = 1;
    }

    size_t at = 0;
    while (at < CRITERIA && rank[at] == bestRank[at]) ++at;
    if (at < CRITERIA) {
      if (rank[at] > bestRank[at]) continue;
      memcpy(bestRank, rank, sizeof rank);
      best = search;
      status = POPPACK_LITE_OK;
    } else if (status == POPPACK_LITE_AMBIGUOUS || !haveSameTarget(&best, &search)) {
      status = POPPACK_LITE_AMBIGUOUS;
    } else if (query->on_conflict == POPPACK_LITE_TAKE_LAST) {
      best = search;
    } else if (query->on_conflict != POPPACK_LITE_TAKE_FIRST &&
               (memcmp(best.entry, search.entry, HASH_SIZE) != 0 ||
                !areSame(&kDescriptorRoot, best.descriptor, search.descriptor))) {
      status = POPPACK_LITE_CONFLICT;
    }
  }
  if (status == POPPACK_LITE_OK) getSection(reader, best.segment, best.number, section);
  return status;
}

static const uint8_t* listedHash(const Segment* segment, const char* program) {
  for (size_t number = 0; number < segment->program_count; ++number) {
    const uint8_t* const listed = programAt(segment, number);
    if (stringIs(childOf(listed, FIRST), program)) return fieldOf(listed, SECOND);
  }
  return NULL;
}

/* Whether a look-up would take another executable of this one's target instead. */
static bool isShadowed(const Reader* reader, Search* executable, bool takesLast) {
  Search other = *executable;
  if (!takesLast) {
    other.segment = reader->segments;
    other.nextKey = 0;
  }
  while (nextMatch(&other) && other.entry != executable->entry) {
    executable->steps = other.steps;
    if (haveSameTarget(&other, executable)) return true;
  }
  return false;
}

/* With nowhere to sort targets, it compares them in pairs. This keeps the time linear. */
enum { MOST_STEPS_A_SECTION = 1024 };

Status poppack_lite_program_hash(const Reader* reader, const char* program,
                                 poppack_lite_on_conflict choice, poppack_lite_hash* hash) {
  const bool takesLast = choice == POPPACK_LITE_TAKE_LAST;
  Verdict verdict = {0};
  const uint8_t* chosen = NULL;
  bool differ = false;
  memset(hash, 0, sizeof *hash);
  for (const Segment* segment = reader->segments; segment; segment = segment->next) {
    judge(&verdict, segment->footer_);
    const uint8_t* const listed = program ? listedHash(segment, program) : NULL;
    if (!listed) continue;
    if (chosen && memcmp(chosen, listed, HASH_SIZE) != 0) differ = true;
    if (!chosen || takesLast) chosen = listed;
  }
  if (!program) return conclude(&verdict, hash);
  if (!chosen) return POPPACK_LITE_NOT_FOUND;
  if (differ && !takesLast && choice != POPPACK_LITE_TAKE_FIRST) return POPPACK_LITE_CONFLICT;

  Search search;
  startSearch(&search, reader, POPPACK_LITE_EXECUTABLE, program);
  while (differ && nextMatch(&search)) {
    if (search.steps / MOST_STEPS_A_SECTION > reader->section_count) {
      return POPPACK_LITE_LIMIT_EXCEEDED;
    }
    search.steps += search.segment->program_count;
    const uint8_t* const listed = listedHash(search.segment, program);
    const bool isChosenBuild = listed && memcmp(listed, chosen, HASH_SIZE) == 0;
    if (!isChosenBuild && !isShadowed(reader, &search, takesLast)) return POPPACK_LITE_CONFLICT;
  }
  getHash(chosen, hash);
  return POPPACK_LITE_OK;
}

/* ---- Codecs ---- */

/* A decoder would also take several frames, or skippable ones, which the format forbids. */
static bool isOneFrame(const uint8_t* frame, uint32_t size) {
  if (size < 5 || get32(frame) != 0xFD2FB528) return false;
  const unsigned flags = frame[4];
  const unsigned hasWindow = flags & 32 ? 0 : 1;
  const unsigned sizeBytes = flags >> 6 > 0 ? 1U << (flags >> 6) : 1 - hasWindow;
  const unsigned dictionaryBytes = 1U << (flags & 3) >> 1;
  const unsigned checksumBytes = flags & 4;
  uint32_t at = 5 + hasWindow + dictionaryBytes + sizeBytes;
  while (at + 3 <= size) {
    const uint32_t block = (uint32_t)getNumber(frame + at, 3);
    const bool repeatsOneByte = (block >> 1 & 3) == 1;
    at += 3 + (repeatsOneByte ? 1 : block >> 3);
    if (block & 1) return at + checksumBytes == size;
  }
  return false;
}

static bool decodeZstd(const Input* input, const uint8_t* frame, uint32_t frameSize, uint8_t* out,
                       uint32_t size) {
  return isOneFrame(frame, frameSize) &&
         input->zstd(input->context, out, size, frame, frameSize) == size;
}

static inline void joinPlanes(const uint8_t* const* planes, size_t width, size_t words,
                              uint8_t* UNSHARED out) {
  for (size_t i = 0; i < words; ++i) {
    for (size_t k = 0; k < width - 2; ++k) out[i * width + k] = planes[k][i];
    const unsigned low = planes[width - 2][i];
    const unsigned high = planes[width - 1][i];
    out[i * width + width - 2] = (uint8_t)(low >> 1 | high << 7);
    out[i * width + width - 1] = (uint8_t)(high >> 1 | low << 7);
  }
}

/* `room` has `size` bytes, like `out`. */
static bool decodePlanes(const Input* input, unsigned filter, const uint8_t* stored, uint32_t left,
                         uint8_t* room, uint8_t* out, uint32_t size) {
  const uint32_t width = UINT32_C(1) << filter;
  const uint32_t words = size >> filter;
  const uint8_t* planes[8];
  if (filter == 0 || words * width != size) return false;
  for (size_t k = 0; k < width; ++k) {
    const uint32_t planeSize = left < 4 ? 0 : get32(stored);
    if (planeSize == 0 || planeSize > words || planeSize > left - 4) return false;
    planes[k] = stored + 4;
    if (planeSize < words) {
      if (!decodeZstd(input, planes[k], planeSize, room, words)) return false;
      planes[k] = room;
      room += words;
    }
    stored += 4 + planeSize;
    left -= 4 + planeSize;
  }
#ifdef __OPTIMIZE_SIZE__
  joinPlanes(planes, width, words, out);
#else
  /* With a constant width, the compiler can use vectors. */
  if (width == 2) {
    joinPlanes(planes, 2, words, out);
  } else if (width == 4) {
    joinPlanes(planes, 4, words, out);
  } else {
    joinPlanes(planes, 8, words, out);
  }
#endif
  return left == 0;
}

/* ---- XXH3-128 of over 240 bytes, in parts ----
 *
 * Each part but the last is whole stripes, and the stripe before a part lies just before it. */

enum { STRIPE = 64, LEAST_FOR_STREAMING = 256 };

#if XXH_VERSION_NUMBER >= 801 && XXH_VERSION_NUMBER <= 803

/* xxHash's own streaming takes 1.6 KB more code and 512 more bytes of stack. So with the releases
 * whose private steps are known, this calls those. */
typedef struct Stream {
  XXH_ALIGN(XXH_ACC_ALIGN) uint64_t sums[8];
} Stream;

#define LAST_SECRET (XXH3_kSecret + sizeof XXH3_kSecret - STRIPE)

static void startStream(Stream* stream) {
  static const uint64_t kStart[8] = XXH3_INIT_ACC;
  memcpy(stream->sums, kStart, sizeof kStart);
}

static void addToStream(Stream* stream, const uint8_t* part, uint32_t at, uint32_t size,
                        uint32_t total) {
  for (uint32_t i = at; i < at + size && i + STRIPE < total; i += STRIPE) {
    const size_t stripe = i / STRIPE % 16;
    XXH3_accumulate_512(stream->sums, part + (i - at), XXH3_kSecret + 8 * stripe);
    if (stripe == 15) XXH3_scrambleAcc(stream->sums, LAST_SECRET);
  }
}

static XXH128_hash_t finishStream(Stream* stream, const uint8_t* end, uint32_t total) {
  XXH128_hash_t hash;
  XXH3_accumulate_512(stream->sums, end - STRIPE, LAST_SECRET - 7);
  hash.low64 = XXH3_mergeAccs(stream->sums, XXH3_kSecret + 11, total * XXH_PRIME64_1);
  hash.high64 = XXH3_mergeAccs(stream->sums, LAST_SECRET - 11, ~(total * XXH_PRIME64_2));
  return hash;
}

#else

typedef XXH3_state_t Stream;
#define startStream(stream) XXH3_128bits_reset(stream)
#define addToStream(stream, part, at, size, total) XXH3_128bits_update(stream, part, size)
#define finishStream(stream, end, total) XXH3_128bits_digest(stream)

#endif

/* ---- Reading ---- */

/* A chunk, and the part of it that is wanted. */
typedef struct Piece {
  const uint8_t* chunk;
  const uint8_t* signedHash; /* NULL without keys. */
  uint64_t offset;           /* Of the stored bytes, in the file. */
  uint32_t storedSize, size;
  unsigned filter;
  uint32_t from, count;
  uint8_t* out; /* NULL if it is only to be checked. */

  /* Where its stages go: in the scratch space or `out`, or NULL for one that needs no copy. */
  uint8_t *stored, *planes, *decoded;
  bool isStreamed;
} Piece;

static size_t freeScratch(const Reader* reader) {
  return reader->input_.scratch_size - reader->scratch_used_;
}

/* Finds room for the chunk's stages, until the next call. */
static Status planPiece(Reader* reader, Piece* piece) {
  const unsigned codec = piece->chunk[CHUNK_CODEC];
  if (codec > CODEC_PLANES || piece->filter > 3) return POPPACK_LITE_UNSUPPORTED_CODEC;
  if (codec != CODEC_RAW && !reader->input_.zstd) return POPPACK_LITE_NEEDS_ZSTD;
  const size_t used = reader->scratch_used_;
  uint8_t* const whole = piece->count == piece->size ? piece->out : NULL;
  piece->stored = piece->planes = piece->decoded = NULL;
  piece->isStreamed = false;
  if (codec == CODEC_RAW && whole) {
    piece->stored = whole;
  } else if (!reader->input_.data) {
    piece->isStreamed = codec == CODEC_RAW && piece->size > LEAST_FOR_STREAMING &&
                        piece->size + 7 > freeScratch(reader);
    piece->stored = (uint8_t*)take(
        reader, piece->isStreamed ? (uint32_t)LEAST_FOR_STREAMING : piece->storedSize);
  }
  if (codec == CODEC_PLANES) piece->planes = (uint8_t*)take(reader, piece->size);
  if (codec != CODEC_RAW) piece->decoded = whole ? whole : (uint8_t*)take(reader, piece->size);
  const bool isShort = isScratchShort(reader);
  reader->scratch_used_ = used;
  return isShort ? POPPACK_LITE_NEEDS_SCRATCH : POPPACK_LITE_OK;
}

static Status finishSha256(const poppack_lite_trust* trust, const uint8_t* expected) {
  uint8_t hash[32] = {0};
  trust->sha256_finish(trust->context, hash);
  return memcmp(hash, expected, sizeof hash) == 0 ? POPPACK_LITE_OK : POPPACK_LITE_UNTRUSTED;
}

static Status checkSha256(const poppack_lite_trust* trust, const void* data, size_t size,
                          const uint8_t* expected) {
  const Sink sink = {trust->sha256_add, trust->context};
  trust->sha256_start(trust->context);
  putBytes(&sink, data, size);
  return finishSha256(trust, expected);
}

/* Checks a raw chunk that the scratch space cannot hold, and reads each byte once. */
static Status streamPiece(const Reader* reader, const Piece* piece) {
  const poppack_lite_trust* const trust = &reader->trust_;
  Stream stream;
  startStream(&stream);
  uint8_t* const part = piece->stored + STRIPE;
  const uint32_t capacity = (uint32_t)(freeScratch(reader) / STRIPE - 1) * STRIPE;
  const uint32_t wantedEnd = piece->from + piece->count;
  uint32_t size = 0;
  if (piece->signedHash) trust->sha256_start(trust->context);
  for (uint32_t at = 0; at < piece->size; at += size) {
    if (at > 0) memcpy(part - STRIPE, part + size - STRIPE, STRIPE);
    size = lesser(capacity, piece->size - at);
    TRY(fetch(&reader->input_, piece->offset + at, part, size));
    if (piece->signedHash) trust->sha256_add(trust->context, part, size);
    addToStream(&stream, part, at, size, piece->size);
    const uint32_t from = at > piece->from ? at : piece->from;
    const uint32_t end = lesser(at + size, wantedEnd);
    if (piece->out && from < end) {
      memcpy(piece->out + (from - piece->from), part + (from - at), end - from);
    }
  }
  const XXH128_hash_t hash = finishStream(&stream, part + size, piece->size);
  if (!hashIs(hash, piece->chunk)) return POPPACK_LITE_CORRUPT_PAYLOAD;
  return piece->signedHash ? finishSha256(trust, piece->signedHash) : POPPACK_LITE_OK;
}

/* Gives the whole chunk, decoded and checked. */
static Status loadPiece(const Reader* reader, const Piece* piece, const uint8_t** decoded) {
  const Input* const input = &reader->input_;
  const uint8_t* bytes = piece->stored;
  if (bytes) {
    TRY(fetch(input, piece->offset, piece->stored, piece->storedSize));
  } else {
    bytes = (const uint8_t*)input->data + (size_t)piece->offset;
  }
  if (!hasHash(bytes, piece->storedSize, piece->chunk)) return POPPACK_LITE_CORRUPT_PAYLOAD;
  if (piece->decoded) {
    const bool decodes =
        piece->planes ? decodePlanes(input, piece->filter, bytes, piece->storedSize, piece->planes,
                                     piece->decoded, piece->size)
                      : decodeZstd(input, bytes, piece->storedSize, piece->decoded, piece->size);
    if (!decodes) return POPPACK_LITE_CORRUPT_PAYLOAD;
    bytes = piece->decoded;
  }
  if (piece->signedHash) TRY(checkSha256(&reader->trust_, bytes, piece->size, piece->signedHash));
  *decoded = bytes;
  return POPPACK_LITE_OK;
}

/* `entry` and `number` name the chunk, since sections that share one may have signed it apart. */
static Status readPiece(Reader* reader, const Piece* piece, const uint8_t* entry, uint32_t number) {
  if (!reader->held_ || reader->held_entry_ != entry || reader->held_number_ != number) {
    const uint8_t* decoded = NULL;
    reader->held_ = NULL;
    if (piece->isStreamed) return streamPiece(reader, piece);
    TRY(loadPiece(reader, piece, &decoded));
    if (piece->out && piece->count == piece->size) return POPPACK_LITE_OK;
    reader->held_ = decoded;
    reader->held_entry_ = entry;
    reader->held_number_ = number;
  }
  if (piece->out) memcpy(piece->out, reader->held_ + piece->from, piece->count);
  return POPPACK_LITE_OK;
}

/* Checks a range of a payload, and copies it unless `out` is NULL. A first pass reads nothing, and
 * finds all that the range needs. */
static Status transfer(const Section* section, uint8_t* out, uint64_t offset, uint64_t size) {
  Reader* const reader = section->reader_;
  if (!reader) return POPPACK_LITE_INVALID_ARGUMENT;
  const Segment* const segment = section->segment;
  const uint8_t* const entry = entryOf(section);
  const uint64_t total = payloadSizeOf(entry);
  if (offset > total || size > total - offset) return POPPACK_LITE_INVALID_ARGUMENT;
  Status status = POPPACK_LITE_OK;
  Piece piece;
  piece.filter = storerOf(segment, entry)[ENTRY_FILTER];
  for (int pass = 0; pass < 2 && status == POPPACK_LITE_OK; ++pass) {
    uint32_t number = (uint32_t)(offset / CHUNK_SIZE);
    piece.from = (uint32_t)(offset % CHUNK_SIZE);
    piece.out = out;
    for (uint64_t left = size; left > 0; left -= piece.count, piece.from = 0, ++number) {
      piece.chunk = chunkAt(segment, get32(entry + ENTRY_FIRST_CHUNK) + number);
      piece.offset = segment->start_ + get64(piece.chunk + CHUNK_OFFSET);
      piece.storedSize = get32(piece.chunk + CHUNK_STORED_SIZE);
      piece.size = firstChunkSize(total - (uint64_t)number * CHUNK_SIZE);
      piece.count = left < piece.size - piece.from ? (uint32_t)left : piece.size - piece.from;
      piece.signedHash = NULL;
      if (reader->signed_hashes_) {
        const size_t first = segment->signed_chunks_[section->number - segment->first_section];
        piece.signedHash = reader->signed_hashes_ + 32 * (first + number);
      }
      const Status planned = planPiece(reader, &piece);
      if (planned == POPPACK_LITE_NEEDS_SCRATCH) {
        status = planned;
      } else {
        TRY(planned);
        if (pass == 1) TRY(readPiece(reader, &piece, entry, number));
      }
      if (out) piece.out += piece.count;
    }
  }
  return status;
}

Status poppack_lite_read(const Section* section, uint64_t offset, void* out, size_t size) {
  if (!out && size > 0) return POPPACK_LITE_INVALID_ARGUMENT;
  const Status status = transfer(section, (uint8_t*)out, offset, size);
  if (status != POPPACK_LITE_OK && out) memset(out, 0, size);
  return status;
}

Status poppack_lite_view(const Section* section, uint64_t offset, uint64_t size,
                         const void** bytes) {
  *bytes = NULL;
  if (section->reader_ && !section->is_viewable) return POPPACK_LITE_NOT_VIEWABLE;
  TRY(transfer(section, NULL, offset, size));
  if (section->size > 0) {
    const uint8_t* const chunk =
        chunkAt(section->segment, get32(entryOf(section) + ENTRY_FIRST_CHUNK));
    offset += section->segment->start_ + get64(chunk + CHUNK_OFFSET);
  }
  *bytes = (const uint8_t*)section->reader_->input_.data + (size_t)offset;
  return POPPACK_LITE_OK;
}

Status poppack_lite_check(const Section* section) {
  if (section->reader_) section->reader_->held_ = NULL;
  return transfer(section, NULL, 0, section->size);
}

/* ---- Signatures, by spec/signatures.md ---- */

enum { ED25519_KEY_SIZE = 32, P256_KEY_SIZE = 33, SHA256_SIZE = 32, SEAL_SIZE = 64 };

/* Returns the key's size, or 0 if `id` is not a key id. */
static size_t parseKey(const char* id, uint8_t key[P256_KEY_SIZE]) {
  const size_t digits = strlen(id);
  if (digits != 2 * ED25519_KEY_SIZE && digits != 2 * P256_KEY_SIZE) return 0;
  unsigned bits = 0;
  for (size_t i = 0; i < digits; ++i) {
    const bool isLetter = id[i] >= 'a' && id[i] <= 'f';
    if (!isLetter && (id[i] < '0' || id[i] > '9')) return 0;
    bits = bits << 4 | (unsigned)(isLetter ? id[i] - 'a' + 10 : id[i] - '0');
    key[i / 2] = (uint8_t)bits;
  }
  return digits / 2;
}

static Status checkTrust(const poppack_lite_trust* trust) {
  if (!trust || trust->key_count == 0) return POPPACK_LITE_INVALID_ARGUMENT;
  for (size_t i = 0; i < trust->key_count; ++i) {
    uint8_t key[P256_KEY_SIZE];
    const size_t size = parseKey(trust->keys[i], key);
    if (size == 0) return POPPACK_LITE_INVALID_ARGUMENT;
    if (!(size == P256_KEY_SIZE ? trust->p256 : trust->ed25519)) return POPPACK_LITE_NEEDS_CRYPTO;
  }
  const bool canHash = trust->sha256_start && trust->sha256_add && trust->sha256_finish;
  return canHash ? POPPACK_LITE_OK : POPPACK_LITE_NEEDS_CRYPTO;
}

/* Leaves the content segments in the reader, and returns the others, last first. */
static const Segment* detachSignatures(Reader* reader) {
  Segment* signatures = NULL;
  for (Segment** link = &reader->segments; *link;) {
    Segment* const segment = *link;
    if (get64(segment->footer_ + FOOTER_KINDS) == 1 << POPPACK_LITE_SIGNATURE &&
        segment->attributes.size == 0 && segment->program_count == 0) {
      *link = segment->next;
      segment->next = signatures;
      signatures = segment;
    } else {
      link = &segment->next;
    }
  }
  return signatures;
}

/* The structure hash has an original's descriptor once for each alias, and any file can carry a
 * signature that was made for another. So aliases may multiply descriptors only by this much. */
enum { MOST_ALIAS_GROWTH = 256 };

/* Notes where each section's hashes start in the chunk list, and gives the list's size. */
static Status placeChunks(Reader* reader, size_t* listSize) {
  uint32_t chunks = 0;
  for (Segment* segment = reader->segments; segment; segment = segment->next) {
    uint32_t growth = 0;
    segment->signed_chunks_ = (uint32_t*)take(reader, sizeof(uint32_t) * segment->section_count);
    for (size_t number = 0; number < segment->section_count; ++number) {
      if (segment->signed_chunks_) segment->signed_chunks_[number] = chunks;
      const uint8_t* const entry = entryAt(segment, number);
      chunks += (uint32_t)((payloadSizeOf(entry) + CHUNK_SIZE - 1) / CHUNK_SIZE);
      if (entry[ENTRY_LAYOUT] == ALIAS) {
        growth += get32(originalOf(segment, entry) + ENTRY_DESCRIPTOR_SIZE) / MOST_ALIAS_GROWTH;
      }
      if (chunks > 128 * CHUNK_SIZE / SHA256_SIZE || growth > lengthOf(segment, DESCRIPTORS)) {
        return POPPACK_LITE_LIMIT_EXCEEDED;
      }
    }
  }
  *listSize = (size_t)chunks * SHA256_SIZE;
  return isScratchShort(reader) ? POPPACK_LITE_NEEDS_SCRATCH : POPPACK_LITE_OK;
}

static Status checkStructure(const Reader* reader, const uint8_t* expected) {
  const Sink sink = {reader->trust_.sha256_add, reader->trust_.context};
  reader->trust_.sha256_start(sink.context);
  for (const Segment* segment = reader->segments; segment; segment = segment->next) {
    putHead(&sink, POPPACK_LITE_LIST, 3);
    putCanonical(&sink, &kIndex[SEGMENT_ATTRIBUTES], fieldOf(segment->index_, SEGMENT_ATTRIBUTES));
    putCanonical(&sink, &kIndex[PROGRAMS], fieldOf(segment->index_, PROGRAMS));
    putUnsigned(&sink, segment->section_count);
    for (size_t number = 0; number < segment->section_count; ++number) {
      const uint8_t* const entry = entryAt(segment, number);
      putHead(&sink, POPPACK_LITE_LIST, 4);
      putCanonical(&sink, &kDescriptorRoot, descriptorOf(segment, entry));
      putUnsigned(&sink, payloadSizeOf(entry));
      putHash(&sink, entry);
      if (entry[ENTRY_LAYOUT] == ALIAS) {
        putCanonical(&sink, &kDescriptorRoot, descriptorOf(segment, originalOf(segment, entry)));
      } else {
        putTag(&sink, POPPACK_LITE_NULL);
      }
    }
  }
  return finishSha256(&reader->trust_, expected);
}

/* Gives the key's last signature, and returns the number of its format, or 0 if there is none. */
static int findSignature(Reader* reader, const Segment* segment, const char* id, bool isP256,
                         Section* signature) {
  for (; segment; segment = segment->next) {
    for (size_t number = segment->section_count; number-- > 0;) {
      const uint8_t* const table = follow(descriptorOf(segment, entryAt(segment, number)));
      const uint8_t* const format = childOf(table, FORMAT);
      if (!stringIs(childOf(table, NAME), id)) continue;
      getSection(reader, segment, number, signature);
      if (stringIs(format, isP256 ? "ecdsa-p256-v2" : "ed25519-v2")) return 2;
      if (!isP256 && stringIs(format, "ed25519-sha256")) return 1;
    }
  }
  return 0;
}

static Status checkSignature(Reader* reader, const Segment* signatures, const char* id,
                             size_t listSize) {
  const poppack_lite_trust* const trust = &reader->trust_;
  uint8_t key[P256_KEY_SIZE];
  const bool isP256 = parseKey(id, key) == P256_KEY_SIZE;
  Section signature;
  const int format = findSignature(reader, signatures, id, isP256, &signature);
  if (format == 0) return POPPACK_LITE_UNSIGNED;
  const size_t headSize = format == 2 ? 96 : 64;
  const size_t size = headSize + listSize + SEAL_SIZE;
  if (signature.size != size) return POPPACK_LITE_UNTRUSTED;

  const void* bytes = NULL;
  reader->held_ = NULL;
  if (signature.is_viewable) {
    TRY(poppack_lite_view(&signature, 0, size, &bytes));
  } else {
    void* const copy = take(reader, size);
    if (!copy) return POPPACK_LITE_NEEDS_SCRATCH;
    TRY(poppack_lite_read(&signature, 0, copy, size));
    bytes = copy;
  }

  const uint8_t* const head = (const uint8_t*)bytes;
  const uint8_t* const list = head + headSize;
  const size_t messageSize = format == 2 ? headSize : headSize + listSize;
  if (memcmp(head, "Poppack file signature, format ", 31) != 0 || head[31] != '0' + format ||
      (isP256 ? trust->p256 : trust->ed25519)(trust->context, key, head, messageSize,
                                              list + listSize) != 1) {
    return POPPACK_LITE_UNTRUSTED;
  }
  TRY(checkStructure(reader, head + 32));
  if (format == 2) TRY(checkSha256(trust, list, listSize, head + 64));
  reader->signed_hashes_ = list;
  reader->signed_by = id;
  return POPPACK_LITE_OK;
}

static Status requireSignature(Reader* reader, const poppack_lite_trust* trust) {
  TRY(checkTrust(trust));
  reader->trust_ = *trust;
  const Segment* const signatures = detachSignatures(reader);
  if (!signatures) return POPPACK_LITE_UNSIGNED;
  if (!reader->segments) return POPPACK_LITE_UNTRUSTED;
  size_t listSize = 0;
  TRY(placeChunks(reader, &listSize));

  Status reported = POPPACK_LITE_UNSIGNED;
  const size_t used = reader->scratch_used_;
  for (size_t i = 0; i < trust->key_count; ++i) {
    const Status status = checkSignature(reader, signatures, trust->keys[i], listSize);
    if (status == POPPACK_LITE_OK) return status;
    if (reported == POPPACK_LITE_UNSIGNED || status == POPPACK_LITE_NEEDS_SCRATCH) {
      reported = status;
    }
    reader->scratch_used_ = used;
  }
  return reported;
}

Status poppack_lite_open_signed(Reader* reader, const Input* input,
                                const poppack_lite_trust* trust) {
  Status status = openSegments(reader, input);
  if (status == POPPACK_LITE_OK) status = requireSignature(reader, trust);
  return finishOpening(reader, status);
}

/* ---- Messages ---- */

const char* poppack_lite_message(Status status) {
  /* One array, in the order of the statuses, so that a linker can drop all of it. */
  static const char kMessages[] =
      "no error\0"
      "the read function failed\0"
      "not a Poppack file\0"
      "truncated, or not the file's size\0"
      "corrupt header, footer or index\0"
      "corrupt payload\0"
      "too large or too deeply nested\0"
      "unsupported format version\0"
      "deltas are not supported\0"
      "cross compression is not supported\0"
      "unsupported codec or filter\0"
      "needs a zstd function\0"
      "needs functions for SHA-256 and each key\0"
      "needs more scratch space\0"
      "cannot be viewed in place\0"
      "not found\0"
      "several programs or variants match\0"
      "segments conflict\0"
      "not signed by a trusted key\0"
      "does not match its signature\0"
      "invalid argument";
  if ((unsigned)status > POPPACK_LITE_INVALID_ARGUMENT) return "unknown status";
  const char* message = kMessages;
  for (unsigned i = 0; i < (unsigned)status; ++i) message += strlen(message) + 1;
  return message;
}

/* NOLINTEND(readability-implicit-bool-conversion) */
