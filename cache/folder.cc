#include "cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

namespace opreg {
namespace {

constexpr int as_handle = O_PATH | O_DIRECTORY | O_CLOEXEC;

}  // namespace

Folder::Folder(const std::string& path) : fd_(::open(path.c_str(), as_handle)) {}

Folder Folder::below(std::string_view relative) const {
  const auto slash = relative.find('/');
  const std::string name(relative.empty() ? "." : relative.substr(0, slash));
  Folder inner(::openat(fd_.get(), name.c_str(), as_handle | O_NOFOLLOW));
  if (slash == std::string_view::npos) return inner;
  return inner.below(relative.substr(slash + 1));
}

std::vector<std::string> Folder::names() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      ::fdopendir(::openat(fd_.get(), ".", O_RDONLY | O_CLOEXEC)), ::closedir);
  std::vector<std::string> names;
  while (const dirent* item = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = item->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

std::optional<struct stat> Folder::status(const std::string& name) const {
  struct stat status{};
  if (::fstatat(fd_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

Descriptor Folder::open_to_lock(const std::string& name) const {
  // NFS gives an exclusive lock only to a writer.
  return Descriptor(::openat(fd_.get(), name.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
}

bool Folder::remove_file(const std::string& name) const {
  return ::unlinkat(fd_.get(), name.c_str(), 0) == 0;
}

void Folder::remove_if_empty(const std::string& name) const {
  ::unlinkat(fd_.get(), name.c_str(), AT_REMOVEDIR);
}

void Folder::remove_tree(const std::string& name) const {
  if (remove_file(name)) return;
  const Folder inner = below(name);
  for (const std::string& each : inner.names()) inner.remove_tree(each);
  remove_if_empty(name);
}

bool Folder::rename(const std::string& name, const std::string& new_name) const {
  return ::renameat(fd_.get(), name.c_str(), fd_.get(), new_name.c_str()) == 0;
}

}  // namespace opreg
