#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/exit.hpp"
#include "common/files.hpp"
#include "poppack/reader.hpp"

namespace poppack::tools {

struct ListArguments {
  std::vector<std::string> files;
  std::vector<std::string> kinds;
  std::vector<std::string> keyFiles;
  std::vector<std::string> bases;
  bool json = false;
  bool allowTornTail = false;
  std::optional<bool> code;  ///< By default, unless the file is a URL.
};
Exit list(const ListArguments& arguments);
void printSummary(const Reader& reader, const std::vector<Section>& shown, bool withCode,
                  std::uint64_t fileSize);
void printMetadata(const Reader& reader, const Section& section);

struct CheckArguments {
  std::string file;
  std::optional<std::string> hash;
  std::string program;
  std::optional<std::string> target;
  std::optional<std::string> device;
  OnConflict onConflict = OnConflict::Error;
  std::vector<std::string> keyFiles;
};
Exit check(const CheckArguments& arguments);

struct VerifyArguments {
  std::vector<std::string> files;
  unsigned threads = 0;
  bool json = false;
  std::vector<std::string> keyFiles;
  std::vector<std::string> bases;
};
Exit verifyFiles(const VerifyArguments& arguments);

/// How a command line names one section.
struct SectionChoice {
  std::string file;
  std::string name;
  std::optional<std::string> kind;
  std::optional<std::string> program;
  std::optional<std::string> target;
  std::optional<std::string> device;
  OnConflict onConflict = OnConflict::Error;
  std::vector<std::string> keyFiles;
  std::vector<std::string> bases;
};
Reader openReader(const SectionChoice& choice);
/// `kinds` are those that may be meant, or empty for all.
Section chooseSection(const Reader& reader, const SectionChoice& choice,
                      std::vector<Kind> kinds = {});

Exit extract(const SectionChoice& choice, const std::string& output, const OutputArguments& how);

Exit showValues(const SectionChoice& choice, std::uint64_t limit);

// For these two, only the file of `choice` and the options for opening it apply.
Exit lint(const SectionChoice& choice);
Exit unpack(const SectionChoice& choice, const std::string& folder, const OutputArguments& how);

Exit diff(const std::string& first, const std::string& second,
          const std::vector<std::string>& keyFiles);

}  // namespace poppack::tools
