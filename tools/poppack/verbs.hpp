#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/exit.hpp"
#include "common/files.hpp"
#include "poppack/reader.hpp"
#include "poppack/writer.hpp"

namespace poppack::tools {

/// The flags of every verb that writes.
struct StorageArguments {
  bool compress = false;
  std::optional<int> level;
  std::uint32_t alignment = WriterOptions().alignment;
  unsigned threads = 0;
  OutputArguments output;
  SigningArguments signing;

  WriterOptions toOptions() const {
    return {.compression = compress || level ? Compression::Zstd : Compression::None,
            .level = level.value_or(WriterOptions().level),
            .alignment = alignment,
            .threads = threads,
            .sync = output.sync,
            .atomic = output.atomic,
            .signingKey = signing.signer()};
  }
};

struct CreateArguments {
  std::string file;
  std::optional<std::string> manifest;
  std::vector<std::string> executables;
  std::vector<std::string> parts;
  std::vector<std::string> opaques;
  bool detect = false;
  std::optional<std::string> hash;
  std::string program;
  std::string format;
  std::string target;
  // For what an append adds to.
  std::vector<std::string> keyFiles;
  std::vector<std::string> bases;
  StorageArguments storage;
};
Exit create(const CreateArguments& arguments);
Exit append(const CreateArguments& arguments);

struct RewriteArguments {
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> bases;
  std::vector<std::string> keyFiles;
  std::vector<std::string> dropNames;
  std::vector<std::string> dropKinds;
  std::vector<std::string> dropPrograms;
  std::vector<std::string> keepTargets;
  std::vector<std::string> devices;
  bool deduplicate = true;
  bool allowTornTail = false;
  OnConflict onConflict = OnConflict::Error;
  StorageArguments storage;
};
Exit repackFile(const RewriteArguments& arguments);
Exit makeDelta(const RewriteArguments& arguments);
Exit mergeFiles(const RewriteArguments& arguments);
Exit recoverFile(const RewriteArguments& arguments);

Exit generateKey(const std::string& file);

struct SignArguments {
  std::vector<std::string> files;
  SigningArguments signing;
  std::vector<std::string> trustedKeyFiles;
  std::vector<std::string> bases;
  unsigned threads = 0;
  OutputArguments output;
};
Exit signFiles(const SignArguments& arguments);

struct ImportArguments {
  std::string input;
  std::string output;
  std::optional<std::string> name;
  StorageArguments storage;
};
Exit importFile(const ImportArguments& arguments);

struct ExportArguments {
  std::string input;
  std::string output;
  std::optional<std::string> format;
  std::vector<std::string> bases;
  std::vector<std::string> tensors;
  std::optional<std::string> program;
  std::optional<std::string> target;
  std::vector<std::string> keyFiles;
  OutputArguments commit;
  OnConflict onConflict = OnConflict::Error;
};
Exit exportFile(const ExportArguments& arguments);

}  // namespace poppack::tools
