#include <fstream>

#include "c_adapter/calls.hpp"

namespace poppack::conformance {
namespace {

std::uint64_t addPayload(poppack_writer* writer, const poppack_descriptor& descriptor,
                         const std::string& path) {
  std::uint64_t id = 0;
  std::ifstream file(path, std::ios::binary);
  std::array<char, 5000> piece{};
  file.read(piece.data(), piece.size());
  if (file.eof()) {
    check(poppack_writer_add(writer, &descriptor, piece.data(), file.gcount(), nullptr, &id));
    return id;
  }
  poppack_stream* stream = nullptr;
  check(poppack_writer_begin(writer, &descriptor, nullptr, nullptr, &stream));
  const Handle<poppack_stream> owner(stream, poppack_stream_free);
  for (; file.gcount() != 0; file.read(piece.data(), piece.size())) {
    check(poppack_stream_write(stream, piece.data(), file.gcount(), nullptr));
  }
  check(poppack_stream_close(stream, nullptr, &id));
  return id;
}

std::uint64_t addSection(poppack_writer* writer, const Fields& section,
                         const std::vector<std::uint64_t>& earlier) {
  const Fields said(valueInHex(section.text("descriptor")));
  const GivenTarget target(said["target"]);
  const std::string attributes = toJson(said["attributes"]);
  const std::string metadata = said.has("metadata") ? toJson(said["metadata"]) : "";
  const Hash stated = said.has("hash") ? Hash::fromHex(said.text("hash")) : Hash();
  const poppack_hash hash{stated.high, stated.low};
  auto descriptor = POPPACK_INIT(poppack_descriptor);
  descriptor.kind = numberIn(said["kind"]);
  descriptor.replica_groups = numberIn(said["replica_groups"]);
  descriptor.name = toC(said.text("name"));
  descriptor.program = toC(said.text("program"));
  descriptor.format = toC(said.text("format"));
  descriptor.target = target.get();
  descriptor.hash = said.has("hash") ? &hash : nullptr;
  descriptor.attributes = toC(attributes);
  descriptor.metadata = toC(metadata);
  std::vector<std::uint64_t> shape;
  if (said.has("tensor")) {
    const auto& tensor = said["tensor"].as<Attributes>();
    shape = numbersIn<std::uint64_t>(tensor.at("shape").as<Attribute::List>());
    descriptor.element_type = toC(tensor.at("type").as<std::string>());
    descriptor.shape = shape.data();
    descriptor.rank = shape.size();
    descriptor.block_elements = numberIn(tensor.at("block_elements"));
    descriptor.block_bytes = numberIn(tensor.at("block_bytes"));
  }
  if (!section.has("tied_to")) return addPayload(writer, descriptor, section.text("payload"));
  std::uint64_t id = 0;
  check(poppack_writer_alias(writer, &descriptor, earlier.at(section["tied_to"].as<std::int64_t>()),
                             nullptr, &id));
  return id;
}

}  // namespace

void actAsWriter(const Fields& request) {
  const std::string& op = request.text("op");
  auto output = POPPACK_INIT(poppack_output);
  output.location = request.text(op == "write" ? "file" : "to").c_str();
  const poppack_input input = inputAt(request.text("file"));
  if (op == "recover")
    return check(poppack_recover(&input, nullptr, &output, nullptr, nullptr, nullptr));
  auto options = POPPACK_INIT(poppack_write_options);
  options.compression_level = request.flag("compress") ? 3 : POPPACK_NO_COMPRESSION;
  if (request.has("cross_compress")) options.compression_level = POPPACK_CROSS_COMPRESSION;
  if (op == "repack")
    return check(
        poppack_repack(openReader(request.text("file")).get(), &output, &options, nullptr));

  const std::string attributes = toJson(valueInHex(request.text("attributes")));
  options.attributes = toC(attributes);
  options.append = request.flag("append") ? 1 : 0;
  auto signer = POPPACK_INIT(poppack_signer);
  if (request.has("signing_key")) {
    signer.private_key_file = request.text("signing_key").c_str();
    options.signer = &signer;
  }
  poppack_writer* writer = nullptr;
  check(poppack_writer_open(&output, &options, nullptr, &writer));
  const Handle<poppack_writer> owner(writer, poppack_writer_free);
  std::vector<std::uint64_t> added;
  for (const Attribute& section : request.list("sections"))
    added.push_back(addSection(writer, Fields(section), added));
  check(poppack_writer_close(writer, nullptr));
}

}  // namespace poppack::conformance
