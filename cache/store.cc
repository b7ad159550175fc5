#include "cache/store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cache/eviction.h"
#include "cache/index.h"
#include "cache/inventory.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/messages.h"
#include "support/settings.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::string_view entry_ending = ".entry";
constexpr unsigned private_mode = 0700;

// Each edit of a header adds an entry under the same key, and a miss reads them all.
constexpr std::size_t kept_per_target = 16;

std::string tag_of(std::string_view compiler) { return Digest::of(compiler).hex().substr(0, 16); }

// An extension's target lists its archs. Past this, its draft's name would exceed 255 bytes.
constexpr std::size_t longest_named_target = 178;
constexpr std::string_view abridged_mark = "long-";

std::string file_name_of(const Label& label) {
  const std::string target = label.target.size() <= longest_named_target
                                 ? label.target
                                 : std::string(abridged_mark) + tag_of(label.target);
  return fmt::format("{}+{}+{}{}", target, tag_of(label.compiler), digest_of(label.inputs).hex(),
                     entry_ending);
}

std::string default_folder() {
  if (const std::string base = environment("XDG_CACHE_HOME"); base.starts_with('/')) {
    return path_in(base, "opreg");
  }
  const std::string home = environment("HOME");
  return home.starts_with('/') ? path_in(home, ".cache/opreg") : "";
}

// Whoever can write to a cache can run code as its user.
bool make_private(const std::string& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) return true;
  if (status.st_uid != ::geteuid()) return false;
  if ((status.st_mode & 0077U) == 0 || ::chmod(folder.c_str(), private_mode) == 0) return true;
  return (status.st_mode & 0022U) == 0;
}

void sort_newest_first(std::vector<Candidate>& candidates) {
  if (candidates.size() < 2) return;
  std::map<std::string, std::int64_t> written;
  for (const Candidate& each : candidates) {
    written[each.path] = stamp_of(each.path).value_or(Stamp{}).modified_ns;
  }
  std::ranges::stable_sort(candidates, std::greater{},
                           [&](const Candidate& each) { return written.at(each.path); });
}

// What to do about the file that is in an entry's place; nothing where it is that entry.
std::optional<Existing> way_to_publish(const std::string& file) {
  try {
    const auto bytes = read_file(file);
    if (!bytes) return Existing::keep;
    read_entry_at(file, *bytes);
    return std::nullopt;
  } catch (const FileError& error) {
    return error.may_pass() ? Existing::keep : Existing::replace;
  } catch (const Error&) {
    return Existing::replace;
  }
}

}  // namespace

Entry read_entry_at(const std::string& path, std::string bytes) {
  Entry entry = read_entry(std::move(bytes));
  if (!path.ends_with(key_of(entry.label.recipe).hex() + '/' + file_name_of(entry.label))) {
    fail(ErrorKind::failed, "it holds another entry than its name says");
  }
  return entry;
}

bool Candidate::built_by(std::string_view compiler) const {
  return compiler_tag == tag_of(compiler);
}

Store Store::cache() {
  Store store;
  if (const std::string chosen = environment("OPREG_CACHE_DIR"); !chosen.empty()) {
    store.folder_ = typed_path(chosen);
  } else if (const std::string folder = default_folder(); folder.empty()) {
    store.problem_ = "HOME is not set";
  } else if (!make_private(folder)) {
    store.problem_ = folder + " is not private to this user";
  } else {
    store.folder_ = folder;
  }
  return store;
}

std::string Store::path(std::string_view name) const {
  return fmt::format("{}/v1/{}", folder_, name);
}

std::string Store::folder_of(const Digest& key) const {
  const std::string hex = key.hex();
  return path(fmt::format("entries/{:.2}/{}", hex, hex));
}

std::string Store::path_of(const Label& label) const {
  return path_in(folder_of(key_of(label.recipe)), file_name_of(label));
}

unsigned Store::prepare(const std::string& folder) const {
  if (folder_.empty()) fail(ErrorKind::failed, "{}", problem_);
  // What is inside takes the mode of the top folder, so that its owner decides who shares it.
  make_folder(folder_, private_mode);
  struct stat top{};
  if (::stat(folder_.c_str(), &top) != 0) fail_with_errno("open", folder_);
  const bool open_to_all = (top.st_mode & S_IWOTH) != 0;
  unsigned mode = top.st_mode & (open_to_all ? 0755U : 02775U);
  if ((mode & (S_IWGRP | S_ISGID)) == S_IWGRP) {
    // Without this, each member's files would belong to a group of that member's own.
    mode |= S_ISGID;
    make_folder(path(""), mode);
    [[maybe_unused]] const int changed = ::lchown((folder_ + "/v1").c_str(), -1, top.st_gid);
  }
  make_folder(folder, mode);
  return mode & 0664U;
}

std::vector<Candidate> Store::candidates(const Digest& key) const {
  if (folder_.empty()) return {};
  const std::string folder = folder_of(key);
  std::vector<Candidate> found;
  for (const std::string& name : names_in(folder)) {
    const auto fields = split(name, "+");
    if (fields.size() != 3 || !name.ends_with(entry_ending)) continue;
    Candidate each{path_in(folder, name), key, std::string(fields[0]), std::string(fields[1])};
    if (const auto label = name.starts_with(abridged_mark) ? label_in(each.path) : std::nullopt) {
      each.target = label->target;
    }
    found.push_back(std::move(each));
  }
  sort_newest_first(found);
  return found;
}

std::vector<std::string> Store::entry_paths() const {
  if (folder_.empty()) return {};
  return paths_matching(path("entries"), fmt::format("*/*/*{}", entry_ending));
}

std::optional<Entry> Store::read(const Candidate& candidate) {
  std::optional<std::string> bytes;
  try {
    bytes = read_file(candidate.path);
    if (!bytes) return std::nullopt;
    Entry entry = read_entry_at(candidate.path, std::move(*bytes));
    mark_used(candidate.path);
    return entry;
  } catch (const Error& error) {
    // A file that could not be read may be sound.
    if (bytes) {
      discard(candidate, error.what());
    } else {
      warn_once("cache read", error.what());
    }
  }
  return std::nullopt;
}

void Store::discard(const Candidate& candidate, std::string_view damage) {
  warn_once(candidate.path, fmt::format("ignoring the damaged {}: {}", candidate.path, damage));
  ::unlink(candidate.path.c_str());
}

void Store::write(const std::string& file, std::string_view bytes, Existing existing) const {
  // A collection may take away the folder while it is empty, or the draft.
  for (int tries_left = 8;; --tries_left) {
    try {
      return publish_file(file, bytes, prepare(parent_of(file)), existing);
    } catch (const FileError& error) {
      if (error.code() != ENOENT || tries_left == 0) throw;
    }
  }
}

void Store::publish(const Entry& entry, BuildLock* lock) const {
  const std::string file = path_of(entry.label);
  const auto existing = folder_.empty() ? Existing::keep : way_to_publish(file);
  if (!existing) return;
  const std::string bytes = write_entry(entry);
  write(file, bytes, *existing);
  if (lock != nullptr) lock->release();
  add_to_index(*this, file, entry.label);
  drop_superseded(entry.label);
  make_room(*this, file, std::ssize(bytes));
}

void Store::drop_superseded(const Label& label) const {
  std::size_t seen = 0;
  std::vector<std::string> dropped;
  for (const Candidate& each : candidates(key_of(label.recipe))) {
    if (each.target == label.target && each.built_by(label.compiler) && ++seen > kept_per_target) {
      ::unlink(each.path.c_str());
      dropped.push_back(each.path);
    }
  }
  remove_from_index(*this, dropped);
}

BuildLock Store::lock(std::string_view work, const BuildLock::IsDone& is_done) const {
  unsigned mode = 0;
  try {
    mode = prepare(path("locks"));
    // NVRTC would make it as its user's umask says, which can shut out the rest of a group.
    prepare(path("headers"));
  } catch (const Error&) {
    return {};
  }
  return {path(fmt::format("locks/{}.lock", Digest::of(work).hex())), mode, is_done};
}

BuildLock Store::lock(const Digest& key, const std::string& target, std::string_view compiler,
                      const BuildLock::IsDone& is_done) const {
  return lock(fmt::format("build {} {} {}", key.hex(), target, compiler), is_done);
}

void Store::provide(const std::string& file, std::string_view bytes) const {
  if (!folder_.empty() && read_file(file) == bytes) return mark_used(file);
  write(file, bytes, Existing::replace);
}

std::optional<std::string> Store::read_note(std::string_view name) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::string file = path("notes/" + Digest::of(name).hex());
    const auto bytes = read_file(file);
    if (!bytes) return std::nullopt;
    mark_used(file);
    const std::size_t checksum_size = 2 * sizeof(Digest);
    std::string note = bytes->substr(std::min(checksum_size, bytes->size()));
    if (bytes->starts_with(Digest::of(note).hex())) return note;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the fact is found out again
  }
  return std::nullopt;
}

void Store::write_note(std::string_view name, std::string_view bytes) const {
  try {
    write(path("notes/" + Digest::of(name).hex()), Digest::of(bytes).hex().append(bytes),
          Existing::replace);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the fact is found out again
  }
}

}  // namespace opreg
