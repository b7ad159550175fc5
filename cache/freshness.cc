#include "cache/freshness.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>
#include <vector>

#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

// Below this, reading the files costs no more than reading a note.
constexpr std::size_t few_inputs = 16;

// A file can change twice within one tick of its file system's clock, which may be this coarse.
constexpr std::time_t coarsest_tick_s = 2;

// An extension seeks hundreds of torch's headers in each of its own folders, in vain. One listing
// of a folder of an ordinary size is quicker than that many look-ups, the more so over a network.
constexpr std::ptrdiff_t many_absent = 32;
constexpr std::int64_t ordinary_folder_size = 16 << 10;

using Mark = std::array<std::int64_t, 6>;

struct Marks {
  std::vector<Mark> each;
  std::time_t last_change = 0;

  std::string digest() const {
    return Digest::of({reinterpret_cast<const char*>(each.data()), each.size() * sizeof(Mark)})
        .hex();
  }
};

std::string_view folder_part(const Input& input) {
  return std::string_view(input.path).substr(0, input.path.rfind('/') + 1);
}

// In lower case, as a file system may ignore it. Empty where the folder is not or cannot be listed.
std::set<std::string> listing_for(std::span<const Input> inputs, const std::string& folder) {
  std::set<std::string> names;
  if (std::ranges::count_if(inputs, [](const Input& input) { return !input.digest; }) <
          many_absent ||
      stamp_of(folder).value_or(Stamp{}).size > ordinary_folder_size) {
    return names;
  }
  for (const std::string& name : names_in(folder)) names.insert(lowercase(name));
  return names;
}

// Most of a stat's cost is the walk to its folder, so these, which are in one, share that.
void add_marks(std::span<const Input> inputs, const std::string& path, Marks& marks) {
  const Descriptor folder(::open(path.c_str(), O_PATH | O_CLOEXEC));
  const std::set<std::string> listed = listing_for(inputs, path);
  for (const Input& input : inputs) {
    const char* name = &input.path[folder_part(input).size()];
    const bool is_absent = !input.digest && !listed.empty() && !listed.contains(lowercase(name));
    struct stat status{};
    if (!is_absent) ::fstatat(folder.get(), name, &status, 0);
    marks.each.push_back({static_cast<std::int64_t>(status.st_ino), status.st_size,
                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec});
    marks.last_change = std::max(marks.last_change, status.st_ctim.tv_sec);
  }
}

// Inputs are sorted by path.
Marks marks_of(std::span<const Input> inputs, std::span<const std::string> roots) {
  Marks marks;
  marks.each.reserve(inputs.size());
  while (!inputs.empty() && inputs.front().root < roots.size()) {
    const Input& first = inputs.front();
    const auto end = std::ranges::find_if(inputs, [&](const Input& input) {
      return input.root != first.root || folder_part(input) != folder_part(first);
    });
    add_marks({inputs.begin(), end}, path_in(roots[first.root], folder_part(first)), marks);
    inputs = {end, inputs.end()};
  }
  return marks;
}

}  // namespace

std::optional<std::string> first_change(const Store& store, const Candidate& candidate,
                                        std::span<const Input> inputs,
                                        std::span<const std::string> roots) {
  if (inputs.size() <= few_inputs) return first_change(inputs, roots);

  const std::string note = "inputs " + candidate.path + '\n' + join(roots, "\n");
  const std::time_t now = std::time(nullptr);
  const Marks marks = marks_of(inputs, roots);
  if (store.read_note(note) == marks.digest()) return std::nullopt;

  auto change = first_change(inputs, roots);
  if (!change && marks.last_change < now - coarsest_tick_s) store.write_note(note, marks.digest());
  return change;
}

}  // namespace opreg
