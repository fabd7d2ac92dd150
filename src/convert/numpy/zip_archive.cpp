#include "convert/numpy/zip_archive.hpp"

#include <algorithm>
#include <array>

#include "convert/common/messages.hpp"
#include "convert/numpy/zip_session.hpp"
#include "poppack/convert.hpp"

namespace poppack::convert {
namespace {

// Keeps one member open at a time, however many there are.
class MemberReader {
 public:
  explicit MemberReader(const Region& file) : session_(file) {}

  const ZipSession& session() const { return session_; }

  void read(const zip_stat_t& member, std::uint64_t offset, MutableBytes out) {
    if (!open_ || member.index != index_ || offset < position_) {
      open_.reset(zip_fopen_index(session_.get(), member.index, 0));
      if (!open_) session_.raise();
      index_ = member.index;
      position_ = 0;
    }
    std::array<std::byte, 8192> skipped;
    while (position_ < offset) {
      fill({skipped.data(), std::min<std::uint64_t>(skipped.size(), offset - position_)});
    }
    fill(out);
    // libzip compares the checksum only when it is asked for more than there is.
    if (position_ == member.size && readSome(skipped) != 0) refuseSize();
  }

 private:
  std::size_t readSome(MutableBytes out) {
    const zip_int64_t got = zip_fread(open_.get(), out.data(), out.size());
    if (got < 0) session_.raise(zip_file_get_error(open_.get()));
    position_ += static_cast<std::uint64_t>(got);
    return static_cast<std::size_t>(got);
  }

  void fill(MutableBytes out) {
    while (!out.empty()) {
      const std::size_t got = readSome(out);
      if (got == 0) refuseSize();
      out = out.subspan(got);
    }
  }

  [[noreturn]] static void refuseSize() {
    fail(ErrorCode::Corrupt, "its size is not the one in the zip directory");
  }

  ZipSession session_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> open_{nullptr, zip_fclose};
  zip_uint64_t index_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace

std::vector<ZipMember> readZip(const Region& file) {
  const auto reader = std::make_shared<MemberReader>(file);
  zip_t* archive = reader->session().get();
  std::vector<ZipMember> members;
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive, 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive, index, 0, &member) != 0) reader->session().raise();
    const auto fetch = [reader, member](std::uint64_t offset, MutableBytes out) {
      reader->read(member, offset, out);
    };
    members.push_back(
        {member.name,
         {member.size, fetch, fmt::format("{}: member {}", file.name(), quote(member.name))},
         member.comp_size,
         member.crc});
  }
  return members;
}

std::vector<ZipEntry> openZip(const Input& in) {
  const Region file(in.open());
  std::vector<ZipEntry> entries;
  for (auto& [name, bytes, storedSize, crc32] :
       withContext(file.name(), [&] { return readZip(file); })) {
    entries.push_back({std::move(name), storedSize, crc32, std::make_shared<Region>(bytes)});
  }
  return entries;
}

Region writeZip(const std::vector<ZipMember>& members, Progress& progress) {
  constexpr zip_uint16_t kFirstDayOf1980 = 0x21;
  constexpr zip_uint32_t kOrdinaryFileMode = 0100644U << 16;
  // libzip writes nothing at all for no members. This is the end of an empty directory.
  if (members.empty()) return regionOf("PK\5\6" + std::string(18, '\0'));

  const auto out = std::make_shared<os::Spool>();
  ZipSession session(*out);
  zip_t* archive = session.get();
  for (const ZipMember& member : members) {
    zip_source_t* source =
        session.sourceOf({member.bytes.size(), [&](std::uint64_t offset, MutableBytes piece) {
                            member.bytes.read(offset, piece);
                            detail::throwIfStopped();
                            progress.advance(piece.size());
                          }});
    const zip_int64_t added = zip_file_add(archive, member.name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (added < 0) {
      zip_source_free(source);
      fail(ErrorCode::Unsupported, "a zip archive cannot hold the member {}: {}",
           quote(member.name), zip_strerror(archive));
    }
    const auto index = static_cast<zip_uint64_t>(added);
    if (zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive, index, 0, kFirstDayOf1980, 0) != 0 ||
        zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, kOrdinaryFileMode) !=
            0) {
      session.raise();
    }
  }
  session.close();
  return Region(out);
}

}  // namespace poppack::convert
