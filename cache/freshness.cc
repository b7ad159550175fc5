#include "cache/freshness.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <vector>

#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

// Below this, reading the files costs no more than reading a note.
constexpr std::size_t few_inputs = 16;

// A file can change twice within one tick of its file system's clock, which may be this coarse.
constexpr std::time_t coarsest_tick_s = 2;

struct Marks {
  std::string digest;
  std::time_t last_change = 0;
};

Marks marks_of(std::span<const Input> inputs, std::span<const std::string> roots) {
  Marks marks;
  std::vector<std::array<std::int64_t, 6>> all(inputs.size());
  // Inputs are sorted by path. Most of a stat's cost is the walk to its folder, so that is shared.
  Descriptor folder;
  const Input* first_in_folder = nullptr;
  const auto folder_part = [](const Input& input) {
    return std::string_view(input.path).substr(0, input.path.rfind('/') + 1);
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    if (input.root >= roots.size()) continue;
    const std::string_view parent = folder_part(input);
    if (first_in_folder == nullptr || first_in_folder->root != input.root ||
        folder_part(*first_in_folder) != parent) {
      folder = Descriptor(::open(path_in(roots[input.root], parent).c_str(), O_PATH | O_CLOEXEC));
      first_in_folder = &input;
    }
    struct stat status{};
    if (::fstatat(folder.get(), &input.path[parent.size()], &status, 0) != 0) continue;
    all[i] = {static_cast<std::int64_t>(status.st_ino),
              status.st_size,
              status.st_mtim.tv_sec,
              status.st_mtim.tv_nsec,
              status.st_ctim.tv_sec,
              status.st_ctim.tv_nsec};
    marks.last_change = std::max(marks.last_change, status.st_ctim.tv_sec);
  }
  marks.digest =
      Digest::of({reinterpret_cast<char*>(all.data()), all.size() * sizeof all[0]}).hex();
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
  if (store.read_note(note) == marks.digest) return std::nullopt;

  auto change = first_change(inputs, roots);
  if (!change && marks.last_change < now - coarsest_tick_s) store.write_note(note, marks.digest);
  return change;
}

}  // namespace opreg
