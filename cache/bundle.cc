#include "cache/bundle.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "cache/sections.h"
#include "support/messages.h"
#include "support/settings.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::string_view magic = "opreg-b1";
constexpr std::string_view magic_of_any_format = magic.substr(0, magic.size() - 1);
constexpr std::size_t header_fields_size = magic.size() + 2 * sizeof(std::uint64_t);
constexpr std::size_t header_size = header_fields_size + sizeof(Digest);

constexpr std::uint64_t max_items_size = std::uint64_t{8} << 30;  // it is put together in memory
constexpr std::size_t max_open_bundles = 256;                     // each holds a descriptor

// O_NONBLOCK: opening a FIFO must not wait for a writer.
Descriptor open_for_reading(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::uint64_t bucket_of(std::string_view group, std::uint64_t buckets) {
  return Digest::of(group).low % buckets;
}

// A folder may hold other things. A file that is named as a bundle counts whatever it holds, so
// that damage to its start does not pass in silence.
bool is_meant_as_bundle(const std::string& folder, const std::string& name) {
  if (name.starts_with('.') || name.ends_with(".tmp")) return false;
  if (name.ends_with(".bundle")) return true;
  return starts_as_bundle(path_in(folder, name));
}

}  // namespace

Bundle::Bundle(std::string path) : path_(std::move(path)), file_(open_for_reading(path_)) {
  struct stat status{};
  if (!file_ || ::fstat(file_.get(), &status) != 0) fail_with_errno("open", "it");
  size_ = S_ISREG(status.st_mode) ? status.st_size : 0;

  const std::string header = read_at(0, std::min<std::uint64_t>(size_, header_size));
  if (!header.starts_with(magic_of_any_format)) fail(ErrorKind::failed, "it is not a bundle");
  std::string_view rest = header;
  if (take(rest, magic.size()) != magic) {
    fail(ErrorKind::failed, "its format is not 1, the one that this opreg reads");
  }
  const auto written_size = take<std::uint64_t>(rest);
  buckets_ = take<std::uint64_t>(rest);
  if (take<Digest>(rest) != Digest::of({header.data(), header_fields_size}) || buckets_ == 0 ||
      buckets_ > written_size / sizeof(Extent)) {
    fail(ErrorKind::failed, "its header is damaged");
  }
  if (size_ != written_size) {
    fail(ErrorKind::failed, "it has {} bytes, and was written with {}", size_, written_size);
  }
}

std::string Bundle::read_at(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) fail(ErrorKind::failed, "its table is damaged");
  std::string bytes(size, '\0');
  for (std::size_t filled = 0; filled < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        ::pread(file_.get(), &bytes[filled], size - filled, static_cast<off_t>(offset + filled)));
    if (got < 0) fail_with_errno("read", "it");
    if (got == 0) fail(ErrorKind::failed, "it is cut short");
    filled += got;
  }
  return bytes;
}

std::string Bundle::read(const Extent& extent) const {
  std::string bytes = read_at(extent.offset, extent.size);
  if (Digest::of(bytes) != extent.digest) {
    fail(ErrorKind::failed, "it is damaged: the checksum of the {} bytes at {} is wrong",
         extent.size, extent.offset);
  }
  return bytes;
}

void Bundle::read_bucket(const Extent& extent, std::vector<BundleItem>& items) const {
  const std::string bucket = read(extent);
  for (std::string_view rest = bucket; !rest.empty();) {
    items.push_back(
        {std::string(take_section(rest)), std::string(take_section(rest)), take<Extent>(rest)});
  }
}

std::vector<BundleItem> Bundle::find(std::string_view group) const {
  const std::string row =
      read_at(header_size + bucket_of(group, buckets_) * sizeof(Extent), sizeof(Extent));
  std::string_view rest = row;
  std::vector<BundleItem> items;
  read_bucket(take<Extent>(rest), items);
  std::erase_if(items, [&](const BundleItem& item) { return item.group != group; });
  return items;
}

std::vector<BundleItem> Bundle::items() const {
  const std::string table = read_at(header_size, buckets_ * sizeof(Extent));
  std::vector<BundleItem> items;
  std::optional<std::uint64_t> end;
  for (std::string_view rest = table; !rest.empty();) {
    const auto extent = take<Extent>(rest);
    // No checksum notices a wrong offset of an empty bucket.
    if (end && extent.offset != *end) fail(ErrorKind::failed, "its table is damaged");
    end = extent.offset + extent.size;
    read_bucket(extent, items);
  }
  std::ranges::stable_sort(items, {}, &BundleItem::group);
  return items;
}

void BundleWriter::add(std::string group, std::string tag, std::string bytes) {
  std::vector<std::string>& alike = items_[std::move(group)][std::move(tag)];
  if (std::ranges::count(alike, bytes) != 0) return;
  size_ += bytes.size();
  if (size_ > max_items_size) {
    fail(ErrorKind::invalid, "a bundle holds {} GiB at most; make several", max_items_size >> 30U);
  }
  alike.push_back(std::move(bytes));
}

std::string BundleWriter::bytes() const {
  std::vector<std::string> buckets(std::max<std::size_t>(items_.size(), 1));
  std::string file(header_size + buckets.size() * sizeof(Extent), '\0');
  const auto place = [&](const std::string& bytes) {
    const Extent extent{file.size(), bytes.size(), Digest::of(bytes)};
    file += bytes;
    return extent;
  };
  for (const auto& [group, tags] : items_) {
    std::string& bucket = buckets[bucket_of(group, buckets.size())];
    for (const auto& [tag, alike] : tags) {
      for (const std::string& item : alike) {
        append_section(bucket, group);
        append_section(bucket, tag);
        append(bucket, place(item));
      }
    }
  }
  std::string table;
  for (const std::string& bucket : buckets) append(table, place(bucket));

  std::string header(magic);
  append(header, std::uint64_t{file.size()});
  append(header, std::uint64_t{buckets.size()});
  append(header, Digest::of(header));
  std::ranges::copy(header + table, file.begin());
  return file;
}

std::vector<std::string> bundle_files_at(const std::string& place) {
  if (!is_folder(place)) return {place};
  std::vector<std::string> files;
  for (const std::string& name : names_in(place)) {
    if (is_meant_as_bundle(place, name)) files.push_back(path_in(place, name));
  }
  return files;
}

std::vector<std::string> named_bundle_files() {
  std::vector<std::string> files;
  const std::string places = environment("OPREG_BUNDLES");
  for (const std::string_view place : split(places, ":")) {
    std::ranges::move(bundle_files_at(typed_path(place)), std::back_inserter(files));
  }
  return files;
}

std::vector<Bundle> open_named_bundles() {
  std::vector<Bundle> bundles;
  for (const std::string& file : named_bundle_files()) {
    if (bundles.size() == max_open_bundles) {
      warn_of_bundle(file, fmt::format("it and all after it are past the limit of {} bundles",
                                       max_open_bundles));
      break;
    }
    try {
      bundles.emplace_back(file);
    } catch (const Error& error) {
      warn_of_bundle(file, error.what());
    }
  }
  return bundles;
}

bool starts_as_bundle(const std::string& path) {
  std::array<char, magic_of_any_format.size()> start{};
  return is_file(path) && ::read(open_for_reading(path).get(), start.data(), start.size()) > 0 &&
         std::string_view(start.data(), start.size()) == magic_of_any_format;
}

void warn_of_bundle(const std::string& path, std::string_view problem) {
  warn_once("bundle " + path, fmt::format("cannot use the bundle {}: {}", path, problem));
}

}  // namespace opreg
