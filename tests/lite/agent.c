/* Runs the small reader on any target, for adapter.py on the host. Over its standard streams it
 * takes commands, and asks the host for zstd and cryptography.
 *
 * A number is 8 bytes, little-endian. A blob is its size as a number, and then its bytes. Each
 * message is one letter and then numbers and blobs. */

#include <poppack/poppack_lite.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

/* NOLINTBEGIN(readability-implicit-bool-conversion): in C, each comparison is an int. */

/* The size of a blob that stands for NULL. */
#define ABSENT UINT64_MAX

enum { MOST_TEXTS = 64 };

static uint8_t* file; /* The file starts at the second byte, so that nothing in it is aligned. */
static uint8_t* scratch;
static size_t fileSize;
static uint64_t gapStart, gapSize; /* Zeros that only the read function has. */
static char* keys[MOST_TEXTS];
static poppack_lite_input input;
static poppack_lite_reader reader;
static poppack_lite_section section;

static void require(bool holds) {
  if (!holds) exit(3);
}

static void* allocate(size_t size) {
  void* const memory = malloc(size > 0 ? size : 1);
  require(memory != NULL);
  return memory;
}

static void receive(void* out, size_t size) { require(fread(out, 1, size, stdin) == size); }

static uint64_t receiveNumber(void) {
  uint8_t bytes[8];
  uint64_t number = 0;
  receive(bytes, sizeof bytes);
  for (int i = 7; i >= 0; --i) number = number << 8 | bytes[i];
  return number;
}

static size_t receiveSize(void) { return (size_t)receiveNumber(); }

static char* receiveText(void) {
  const uint64_t size = receiveNumber();
  if (size == ABSENT) return NULL;
  char* const text = allocate((size_t)size + 1);
  receive(text, (size_t)size);
  text[size] = 0;
  return text;
}

static void sendNumber(uint64_t number) {
  for (int i = 0; i < 8; ++i) putchar((uint8_t)(number >> 8 * i));
}

static void sendBlob(const void* data, size_t size) {
  sendNumber(size);
  if (size > 0) fwrite(data, 1, size, stdout);
}

static void sendHash(const poppack_lite_hash* hash) {
  sendNumber(hash->high);
  sendNumber(hash->low);
}

static void sendMap(const poppack_lite_value* map) {
  sendNumber(map->number);
  sendBlob(map->data, map->size);
}

/* Starts the answer to a command. Its results follow only if it succeeded. */
static bool answer(poppack_lite_status status) {
  const char* const message = poppack_lite_message(status);
  putchar('=');
  sendNumber(status);
  sendBlob(message, strlen(message));
  sendNumber(reader.scratch_needed);
  return status == POPPACK_LITE_OK;
}

static size_t readFile(void* context, uint64_t offset, void* out, size_t size) {
  if (offset >= gapStart + gapSize) {
    offset -= gapSize;
  } else if (offset >= gapStart) {
    memset(out, 0, size);
    return size;
  }
  require(context == &input && offset <= fileSize && size <= fileSize - offset);
  memcpy(out, file + 1 + offset, size);
  return size;
}

static size_t decodeZstd(void* context, void* out, size_t capacity, const void* frame,
                         size_t size) {
  require(context == &input);
  putchar('z');
  sendNumber(capacity);
  sendBlob(frame, size);
  fflush(stdout);
  const size_t decoded = receiveSize();
  require(decoded <= capacity);
  receive(out, decoded);
  return decoded;
}

static void startSha256(void* context) {
  require(context == keys);
  putchar('b');
}

static void addToSha256(void* context, const void* data, size_t size) {
  require(context == keys);
  putchar('a');
  sendBlob(data, size);
}

static void finishSha256(void* context, uint8_t hash[32]) {
  require(context == keys);
  putchar('f');
  fflush(stdout);
  receive(hash, 32);
}

static int verify(const uint8_t* key, size_t keySize, const void* message, size_t size,
                  const uint8_t* signature) {
  putchar('v');
  sendBlob(key, keySize);
  sendBlob(message, size);
  sendBlob(signature, 64);
  fflush(stdout);
  return (int)receiveNumber();
}

static int verifyEd25519(void* context, const uint8_t key[32], const void* message, size_t size,
                         const uint8_t signature[64]) {
  require(context == keys);
  return verify(key, 32, message, size, signature);
}

static int verifyP256(void* context, const uint8_t key[33], const void* message, size_t size,
                      const uint8_t signature[64]) {
  require(context == keys);
  return verify(key, 33, message, size, signature);
}

static void takeFile(void) {
  free(file);
  fileSize = receiveSize();
  file = allocate(fileSize + 1);
  receive(file + 1, fileSize);
  gapSize = 0;
  answer(POPPACK_LITE_OK);
}

static void takeGap(void) {
  gapStart = receiveNumber();
  gapSize = receiveNumber();
  answer(POPPACK_LITE_OK);
}

static void flipBit(void) {
  const size_t offset = receiveSize();
  require(offset < fileSize);
  file[1 + offset] ^= 1;
  answer(POPPACK_LITE_OK);
}

static void takeInput(void) {
  const bool isInPlace = receiveNumber() != 0;
  free(scratch);
  input.size = fileSize + gapSize;
  input.data = isInPlace ? file + 1 : NULL;
  input.read = isInPlace ? NULL : readFile;
  input.zstd = decodeZstd;
  input.context = &input;
  input.scratch_size = receiveSize();
  scratch = allocate(input.scratch_size + 1);
  input.scratch = scratch + 1;
}

static void probe(void) {
  poppack_lite_hash hash;
  takeInput();
  if (answer(poppack_lite_probe(&input, &hash))) sendHash(&hash);
}

static void openFile(void) {
  static poppack_lite_trust trust = {(const char* const*)keys,
                                     0,
                                     startSha256,
                                     addToSha256,
                                     finishSha256,
                                     verifyEd25519,
                                     verifyP256,
                                     (void*)keys};
  takeInput();
  trust.key_count = receiveSize();
  require(trust.key_count <= MOST_TEXTS);
  for (size_t i = 0; i < trust.key_count; ++i) {
    free(keys[i]);
    keys[i] = receiveText();
  }
  if (!answer(trust.key_count > 0 ? poppack_lite_open_signed(&reader, &input, &trust)
                                  : poppack_lite_open(&reader, &input))) {
    return;
  }
  sendBlob(reader.signed_by, reader.signed_by ? strlen(reader.signed_by) : 0);
  for (const poppack_lite_segment* segment = reader.segments; segment; segment = segment->next) {
    sendNumber(true);
    sendMap(&segment->attributes);
    sendNumber(segment->first_section);
    sendNumber(segment->section_count);
    sendNumber(segment->program_count);
    for (size_t i = 0; i < segment->program_count; ++i) {
      poppack_lite_text name;
      poppack_lite_hash hash;
      require(poppack_lite_program_at(segment, i, &name, &hash) == POPPACK_LITE_OK);
      sendBlob(name.data, name.size);
      sendHash(&hash);
    }
  }
  sendNumber(false);
}

static void answerWithSection(poppack_lite_status status) {
  poppack_lite_value descriptor;
  if (status == POPPACK_LITE_OK) status = poppack_lite_describe(&section, &descriptor);
  if (!answer(status)) return;
  sendMap(&descriptor);
  sendHash(&section.digest);
  sendNumber(section.size);
  sendNumber(section.tied_to);
  sendNumber(section.is_viewable);
}

static void find(void) {
  static poppack_lite_term terms[MOST_TEXTS];
  static poppack_lite_target device = {terms, 0};
  static poppack_lite_query query = {.targets = &device};
  query.kind = (unsigned)receiveNumber();
  query.name = receiveText();
  query.program = receiveText();
  query.on_conflict = (poppack_lite_on_conflict)receiveNumber();
  query.target_count = receiveSize();
  device.term_count = receiveSize();
  require(query.target_count <= 1 && device.term_count <= MOST_TEXTS);
  for (size_t i = 0; i < device.term_count; ++i) {
    terms[i].key = receiveText();
    terms[i].value = receiveText();
  }
  answerWithSection(poppack_lite_find(&reader, &query, &section));
  free((void*)query.name);
  free((void*)query.program);
  for (size_t i = 0; i < device.term_count; ++i) {
    free((void*)terms[i].key);
    free((void*)terms[i].value);
  }
}

static void giveHash(void) {
  char* const program = receiveText();
  const poppack_lite_on_conflict choice = (poppack_lite_on_conflict)receiveNumber();
  poppack_lite_hash hash;
  if (answer(poppack_lite_program_hash(&reader, program, choice, &hash))) sendHash(&hash);
  free(program);
}

static void readPart(void) {
  const uint64_t offset = receiveNumber();
  const size_t size = receiveSize();
  void* const out = allocate(size);
  if (answer(poppack_lite_read(&section, offset, out, size))) sendBlob(out, size);
  free(out);
}

static void view(void) {
  const void* bytes = NULL;
  if (answer(poppack_lite_view(&section, 0, section.size, &bytes))) {
    sendBlob(bytes, (size_t)section.size);
  }
}

int main(void) {
  static char buffers[2][1 << 16];
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
#endif
  setvbuf(stdin, buffers[0], _IOFBF, sizeof buffers[0]);
  setvbuf(stdout, buffers[1], _IOFBF, sizeof buffers[1]);
  for (;; fflush(stdout)) {
    switch (getchar()) {
      case 'F': takeFile(); break;
      case 'G': takeGap(); break;
      case 'X': flipBit(); break;
      case 'P': probe(); break;
      case 'O': openFile(); break;
      case 'S': answerWithSection(poppack_lite_section_at(&reader, receiveSize(), &section)); break;
      case 'N': find(); break;
      case 'H': giveHash(); break;
      case 'R': readPart(); break;
      case 'C': answer(poppack_lite_check(&section)); break;
      case 'V': view(); break;
      case EOF: return 0;
      default: return 3;
    }
  }
}

/* NOLINTEND(readability-implicit-bool-conversion) */
