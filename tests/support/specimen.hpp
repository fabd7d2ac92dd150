#pragma once

#include <sstream>
#include <string>

#include "poppack/poppack.hpp"

namespace poppack::test {

/// One segment with every kind and layout, variants, and attributes of each type. Builds differ in
/// their payloads and not in their sizes. The section "extra" holds `extra`.
inline std::string specimenSegment(char build, const std::string& extra) {
  const std::string four(4, build);
  const TensorInfo pair{ElementType::F16, {2}};
  const Attributes values{
      {"list", Attribute::List{nullptr, true, -1, 1U, 0.5F, 0.25, "é", Attribute::Blob(2)}}};
  std::ostringstream plain;
  Writer out(plain, {.attributes = values});
  out.addExecutable({.name = "net", .format = "ptx", .hash = 7}, "any" + four);
  out.addExecutable({.name = "net", .target = {{{"arch", "sm_90"}}, {"fp8"}}}, "one" + four);
  out.addMetadata({.program = "net"},
                  {.anchors = {{.name = "w", .info = pair, .direction = Direction::Input},
                               {.name = "feed", .info = pair, .direction = Direction::Input}},
                   .flow = {.main = {0}, .names = {{0, "run"}}},
                   .engineOptions = {{"O", "3"}}});
  out.addAlias({.name = "tied"}, out.addTensor("w", pair, four));
  out.addFeed({.name = "feed"}, pair, four + four);
  out.addOpaque({.name = "equal", .attributes = values}, four + four);
  out.addOpaque({.name = "empty"}, std::string());
  out.addOpaque({.name = "extra"}, extra);
  out.addOpaque({.name = "packed"}, std::string(900, build));
  out.close();

  // Only a rewrite makes duplicates, and only compression makes it frame anything.
  std::ostringstream rewritten;
  const bool framed = extra.empty();
  repack(Reader(Source::fromMemory(plain.str())), rewritten,
         {.writer = {.compression = framed ? Compression::Zstd : Compression::None}});
  return rewritten.str();
}

/// A compressed segment, and then a plain one that holds another Poppack file.
inline std::string specimenFile(char build) {
  const std::string framed = specimenSegment(build, "");
  return framed + specimenSegment(build, framed);
}

}  // namespace poppack::test
