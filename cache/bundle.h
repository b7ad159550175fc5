#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/digest.h"
#include "support/files.h"

// One read-only file of items, each with a group and a tag. Finding a group takes two small reads,
// whatever the file's size. Nothing is mapped, so a file that shrinks under a reader is an error
// and not a SIGBUS.
//
// Format 1, little-endian, with no gaps:
//   header    "opreg-b1", the file's size and the number of buckets as u64s, and a digest of those
//   table     an extent for each bucket
//   items
//   buckets   for each of their items: a section with its group, one with its tag, and its extent
// An extent is a u64 offset, a u64 size and the digest of those bytes. A group's bucket is the low
// half of its digest, modulo the number of buckets.
namespace opreg {

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Digest digest;
};

struct BundleItem {
  std::string group;
  std::string tag;
  Extent extent;
};

// Its functions throw on damage, and on a file that cannot be read. Threads may share one.
class Bundle {
 public:
  explicit Bundle(std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  std::vector<BundleItem> find(std::string_view group) const;
  // By group, then by tag.
  std::vector<BundleItem> items() const;
  std::string read(const Extent& extent) const;

 private:
  std::string read_at(std::uint64_t offset, std::uint64_t size) const;
  void read_bucket(const Extent& extent, std::vector<BundleItem>& items) const;

  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t buckets_ = 0;
};

// The same items give the same bytes. Only those that share a group and a tag keep their order.
class BundleWriter {
 public:
  // An item that is there already is not added again.
  void add(std::string group, std::string tag, std::string bytes);
  bool empty() const { return items_.empty(); }
  std::string bytes() const;

 private:
  std::map<std::string, std::map<std::string, std::vector<std::string>>> items_;
  std::uint64_t size_ = 0;
};

// The file itself, or the bundles in a folder, by name.
std::vector<std::string> bundle_files_at(const std::string& place);

// The files that OPREG_BUNDLES names, in its order.
std::vector<std::string> named_bundle_files();

// Those of them that open. Each of the others gets a warning.
std::vector<Bundle> open_named_bundles();

// Once for each bundle.
void warn_of_bundle(const std::string& path, std::string_view problem);

// Of any format, whole or not.
bool starts_as_bundle(const std::string& path);

}  // namespace opreg
