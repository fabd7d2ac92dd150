#include "poppack/model.hpp"

#include <algorithm>

#include "container/read/builds.hpp"
#include "container/read/catalog.hpp"
#include "format/descriptor_codec.hpp"
#include "format/text_set.hpp"
#include "io/buffer.hpp"
#include "model/tensor_checks.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace {

using namespace detail;

Section onlyMetadata(const Reader& reader, const Scope& scope) {
  const std::vector<Section> found = reader.select(Kind::Metadata, scope);
  // get() says what the files have instead.
  if (found.empty()) return reader.get(Kind::Metadata, "", scope);
  if (found.size() > 1) {
    failAt(found[0], ErrorCode::Ambiguous, "the program also has " + found[1].toString());
  }
  return found.front();
}

void checkAgainstAnchor(const Section& section, const Anchor& anchor, std::uint32_t replicas) {
  requireInfo(section, anchor.info, "its anchor");
  const std::uint32_t groups = section.descriptor().replicaGroups;
  if (groups == 1 || (anchor.perReplica && replicas % groups == 0)) return;
  failAt(section, ErrorCode::Mismatch,
         fmt::format("it has {} replica groups, but {}", groups,
                     anchor.perReplica ? fmt::format("the replication factor is {}", replicas)
                                       : "its anchor is not per replica"));
}

}  // namespace

struct Model::Parts {
  Parts(const Reader& files, const ModelOptions& options)
      : reader(files),
        scope{options.program.empty() ? Access::catalog(files).onlyProgramWith(Kind::Metadata)
                                      : options.program,
              options.targets} {
    // Targets are narrowed by the code, so that comes first.
    if (!options.targets.empty()) chooseCode(options);
    const Section described = onlyMetadata(reader, scope);
    metadata = described.metadata();
    opaques = reader.select(Kind::Opaque, scope);
    tensors = reader.select(Kind::Tensor, scope);
    feeds = reader.select(Kind::Feed, scope);
    if (options.targets.empty()) chooseCode(options);
    std::vector<Section> all;
    reserveMore(all, 2 + opaques.size() + tensors.size() + feeds.size());
    if (executable) all.push_back(*executable);
    all.push_back(described);
    for (const auto* more : {&opaques, &tensors, &feeds})
      all.insert(all.end(), more->begin(), more->end());
    requireSameBuilds(all, ErrorCode::Mismatch);
    for (const Section& section : all) {
      if (!hash)
        hash = section.kind() == Kind::Executable ? listedHashOf(section) : statedHashOf(section);
      if (section.layout() == Layout::Alias) checkTie(section);
    }
    for (const Section& part : furtherExecutables) {
      if (!hash || listedHashOf(part) == hash) continue;
      failAt(part, ErrorCode::Mismatch,
             fmt::format("it is from another build than its program, whose hash is {}", *hash));
    }
    sortAnchors();
  }

  void chooseCode(const ModelOptions& options) {
    executable = options.requireExecutable ? reader.get(Kind::Executable, *scope.program, scope)
                                           : reader.find(Kind::Executable, *scope.program, scope);
    if (!executable) return;
    furtherExecutables = Access::catalog(reader).partsOf(scope);
    // Weights that were laid out for one architecture must not go with the code of another.
    Targets used;
    std::vector<Section> code{*executable};
    code.insert(code.end(), furtherExecutables.begin(), furtherExecutables.end());
    for (const Section& one : code) {
      const Target need = targetOf(one);
      const auto fitted =
          std::ranges::find_if(scope.targets, [&](const Target& each) { return need.fits(each); });
      if (need.properties.contains("arch") && fitted != scope.targets.end())
        used.push_back(*fitted);
    }
    const auto apiOf = [](Target target) { return target.properties["api"]; };
    std::erase_if(scope.targets, [&](const Target& one) {
      return std::ranges::count(used, apiOf(one), apiOf) != 0 && std::ranges::count(used, one) == 0;
    });
  }

  void checkTie(const Section& alias) const {
    const Section original = *alias.original();
    const Scope exactly{std::string(original.program()), {targetOf(original)}};
    requireStillTied(alias, reader.get(original.kind(), original.name(), exactly));
  }

  void sortAnchors() {
    TextSet supplies;
    const auto supplyAt = [&](std::size_t number) -> const Section& {
      return number < tensors.size() ? tensors[number] : feeds[number - tensors.size()];
    };
    for (const auto* sections : {&tensors, &feeds}) {
      for (const Section& section : *sections) {
        if (supplies.insert(section.name())) continue;
        const Section& other = supplyAt(supplies.numberOf(section.name()).value());
        failAt(section, ErrorCode::Ambiguous, "the program also has " + other.toString());
      }
    }
    reserveMore(fileInputs, std::min(supplies.size(), metadata.anchors.size()));
    for (const Anchor& anchor : metadata.anchors) {
      const std::optional<std::size_t> supplied = supplies.numberOf(anchor.name);
      if (supplied) checkAgainstAnchor(supplyAt(*supplied), anchor, metadata.replicationFactor);
      if (anchor.direction == Direction::Output) outputs.push_back(anchor);
      if (anchor.direction == Direction::Input)
        (supplied ? fileInputs : userInputs).push_back(anchor);
    }
  }

  Reader reader;
  Scope scope;
  std::optional<Hash> hash;
  Metadata metadata;
  std::optional<Section> executable;
  std::vector<Section> furtherExecutables;
  std::vector<Section> opaques;
  std::vector<Section> tensors;
  std::vector<Section> feeds;
  std::vector<Anchor> fileInputs;
  std::vector<Anchor> userInputs;
  std::vector<Anchor> outputs;
};

Model::Model(const Reader& reader, const ModelOptions& options)
    : parts_(Access::catalog(reader).discreetly(
          [&] { return std::make_shared<const Parts>(reader, options); }, options.program)) {}

const std::string& Model::name() const noexcept { return *parts_->scope.program; }
std::optional<Hash> Model::hash() const noexcept { return parts_->hash; }
const Metadata& Model::metadata() const noexcept { return parts_->metadata; }

Section Model::executable() const {
  return parts_->executable ? *parts_->executable : reader().get(Kind::Executable, name(), scope());
}
Section Model::part(std::string_view name) const {
  const auto found =
      std::ranges::find(parts(), fmt::format("{}/{}", this->name(), name), &Section::name);
  if (found != parts().end()) return *found;
  fail(ErrorCode::NotFound, "{}: program {} has no part {}", Access::catalog(reader()).name(),
       reader().isEncrypted() ? concealed(quote(this->name())) : quote(this->name()), quote(name));
}
Section Model::opaque(std::string_view name) const { return reader().opaque(name, scope()); }
Section Model::tensor(std::string_view name) const { return reader().tensor(name, scope()); }
Feed Model::feed(std::string_view name) const {
  return Feed(reader().get(Kind::Feed, name, scope()));
}

const std::vector<Section>& Model::parts() const noexcept { return parts_->furtherExecutables; }
const std::vector<Section>& Model::opaques() const noexcept { return parts_->opaques; }
const std::vector<Section>& Model::tensors() const noexcept { return parts_->tensors; }
const std::vector<Section>& Model::feeds() const noexcept { return parts_->feeds; }
const std::vector<Anchor>& Model::fileInputs() const noexcept { return parts_->fileInputs; }
const std::vector<Anchor>& Model::userInputs() const noexcept { return parts_->userInputs; }
const std::vector<Anchor>& Model::outputs() const noexcept { return parts_->outputs; }

const Reader& Model::reader() const noexcept { return parts_->reader; }
const Scope& Model::scope() const noexcept { return parts_->scope; }

}  // namespace poppack
