#include "cache/remote/shelves.h"

#include <algorithm>
#include <map>
#include <optional>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

using Lines = std::vector<std::string>;

constexpr std::string_view list_magic = "opreg-l1";

// Each costs a download to a node that none of them serves.
constexpr int listed_per_target = 9;

constexpr int list_attempts = 5;
constexpr std::size_t longest_line = 249;  // a server may keep it as the name of a file

std::string folder_of(const Digest& key, std::string_view shelf) {
  return fmt::format("v1/{}/{}/", key.hex(), shelf);
}

std::string target_in(std::string_view line) { return std::string(line.substr(0, line.find('.'))); }

// A line becomes part of a URL and of messages.
bool is_entry_name(std::string_view line) {
  return line.size() <= longest_line && split(line, ".").size() == 2 &&
         std::ranges::count(line, '.') == 1 &&
         line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == std::string::npos;
}

Lines newest_of(const Lines& lines) {
  std::map<std::string, int> seen;
  Lines kept;
  for (const std::string& line : lines) {
    if (std::ranges::count(kept, line) != 0) continue;
    if (++seen[target_in(line)] <= listed_per_target) kept.push_back(line);
  }
  return kept;
}

// Nothing where the object is not a list.
std::optional<Lines> lines_in(const RemoteObject& list) {
  if (!list.exists) return Lines();
  const std::vector<std::string_view> words = split(list.bytes, "\r\n");
  if (words.empty() || words.front() != list_magic) return std::nullopt;
  Lines lines(words.begin() + 1, words.end());
  std::erase_if(lines, std::not_fn(is_entry_name));
  return newest_of(lines);
}

// Plain HTTP cannot change a list atomically, so it is read back in case another push replaced it.
void add_to_list(Connection& remote, const std::string& list, const std::string& line) {
  for (int attempt = 0; attempt < list_attempts; ++attempt) {
    Lines lines = lines_in(remote.get({list}).front()).value_or(Lines());
    if (attempt > 0 && std::ranges::count(lines, line) != 0) return;
    lines.insert(lines.begin(), line);
    remote.put(list, fmt::format("{}\n{}\n", list_magic, join(newest_of(lines), "\n")));
  }
  fail(ErrorKind::failed, "it takes {} but does not give it back; a push must be able to read",
       list);
}

}  // namespace

std::vector<Shelved> list_shelves(Connection& remote, const Digest& key,
                                  std::span<const std::string> shelves) {
  std::vector<std::string> names;
  for (const std::string& shelf : shelves) names.push_back(folder_of(key, shelf) + "list");
  const std::vector<RemoteObject> lists = remote.get(names);

  std::vector<Shelved> found;
  for (std::size_t i = 0; i < shelves.size(); ++i) {
    const auto lines = lines_in(lists.at(i));
    if (!lines)
      fail(ErrorKind::failed, "what it gave for {} is not one of opreg's lists", names[i]);
    for (const std::string& line : *lines) {
      found.push_back({folder_of(key, shelves[i]) + line, target_in(line)});
    }
  }
  return found;
}

Entry entry_in(const RemoteObject& object, const Shelved& shelved, const Recipe& recipe) {
  if (!object.refusal.empty()) throw Error(ErrorKind::failed, object.refusal);
  Entry entry = read_entry(object.bytes);
  if (entry.label.recipe != recipe || entry.label.target != shelved.target) {
    fail(ErrorKind::failed, "it holds another entry than its name says");
  }
  return entry;
}

std::string shelve(Connection& remote, const Entry& entry, std::string_view shelf) {
  const Label& label = entry.label;
  // With the signer in it, one key's push never replaces what those who trust another rely on.
  Hasher id;
  id.add(label.compiler).add(digest_of(label.inputs).hex()).add(remote.public_key());
  const std::string line = label.target + '.' + id.digest().hex();
  if (line.size() > longest_line) {
    fail(ErrorKind::invalid, "the target {} is too long to name an object; push fewer archs",
         label.target);
  }
  const std::string folder = folder_of(key_of(label.recipe), shelf);
  remote.put_signed(folder + line, write_entry(entry));
  add_to_list(remote, folder + "list", line);
  return folder + line;
}

}  // namespace opreg
