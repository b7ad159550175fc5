#include "registry/inspect/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "registry/image/bytes.h"
#include "registry/inspect/format.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::size_t block_size = 64 << 10;

std::string scratch_folder() {
  const std::string folder = environment("TMPDIR");
  return folder.empty() ? "/tmp" : folder;
}

[[noreturn]] void fail_to_write() { fail_with_errno("unpack it into $TMPDIR,", scratch_folder()); }

Descriptor scratch_file() {
  std::string path = path_in(scratch_folder(), "opreg-inspect-XXXXXX");
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) fail_to_write();
  ::unlink(path.c_str());
  return file;
}

}  // namespace

ArchiveReader::ArchiveReader(const Descriptor& file)
    : archive_(archive_read_new(), archive_read_free) {
  // By its directory, which a cut archive lacks, and which lets members be skipped unread.
  archive_read_support_format_zip_seekable(archive_.get());
  archive_read_support_format_ar(archive_.get());
  if (archive_read_open_fd(archive_.get(), file.get(), block_size) != ARCHIVE_OK) {
    fail_damaged("the archive's list of members is missing or unreadable");
  }
}

std::optional<ArchiveReader::Member> ArchiveReader::next() {
  archive_entry* entry = nullptr;
  do {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status < ARCHIVE_WARN) fail_to_read();
  } while (archive_entry_filetype(entry) == AE_IFDIR || archive_entry_size(entry) <= 0);

  const char* name = archive_entry_pathname(entry);
  Member member{.name = name != nullptr ? name : "?",
                .size = static_cast<std::uint64_t>(archive_entry_size(entry)),
                .start = std::string(sniffed_size, '\0')};
  member.start.resize(read(member.start));
  return member;
}

Descriptor ArchiveReader::extract(const Member& member) {
  Descriptor file = scratch_file();
  std::string buffer(block_size, '\0');
  std::uint64_t size = 0;
  for (std::string_view bytes = member.start; !bytes.empty();
       bytes = {buffer.data(), read(buffer)}) {
    size += bytes.size();
    if (size > member.size) fail_damaged("it is larger than the {} bytes declared", member.size);
    errno = ENOSPC;  // what a short write means
    if (::write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) fail_to_write();
  }
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::size_t ArchiveReader::read(std::string& buffer) {
  const la_ssize_t size = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  if (size < 0) fail_to_read();
  return size;
}

void ArchiveReader::fail_to_read() {
  const char* cause = archive_error_string(archive_.get());
  fail_damaged("{}", trim(cause != nullptr ? cause : "the archive cannot be read"));
}

}  // namespace opreg
