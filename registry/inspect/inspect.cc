// The caller's side: it walks folders and reads each file's first bytes. All else is the worker's.
#include <fcntl.h>
#include <opreg/inspect.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <set>

#include "registry/home.h"
#include "registry/inspect/format.h"
#include "registry/inspect/protocol.h"
#include "support/worker.h"

namespace opreg {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes time_limit_per_file{10};

// A file that cannot be opened is passed on too, so that the reason is reported.
bool is_candidate(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return true;
  std::array<char, sniffed_size> start;
  const ssize_t size = TEMP_FAILURE_RETRY(::read(file.get(), start.data(), start.size()));
  return size > 0 && is_worth_reading({start.data(), static_cast<std::size_t>(size)});
}

class Inspection {
 public:
  explicit Inspection(std::span<const Gpu> gpus) : gpus_(gpus.begin(), gpus.end()) {}

  void add_file(const std::string& path) {
    if (!worker_) worker_.emplace(Command{path_in(home(), "opreg-inspect")});
    try {
      const auto reply = worker_->ask(encode(InspectRequest{path, gpus_}), time_limit_per_file);
      std::ranges::move(decode<std::vector<InspectedFile>>(reply), std::back_inserter(files_));
    } catch (const Error& error) {
      worker_.reset();  // it may have crashed
      files_.push_back({.path = path, .error = error.what()});
    }
  }

  void add_tree(const std::string& path) {
    root_ = real_path(path);
    add_folder(path);
  }

  std::vector<InspectedFile> take_files() { return std::move(files_); }

 private:
  void add_folder(const std::string& path) {
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator at(path, error); !error && at != end(at); at.increment(error)) {
      entries.push_back(*at);
    }
    if (error) files_.push_back({.path = path, .error = "cannot list it: " + error.message()});
    std::ranges::sort(entries);
    for (const fs::directory_entry& entry : entries) {
      if (entry.is_symlink(error) && !leads_somewhere_new(entry.path())) continue;
      if (entry.is_directory(error)) {
        add_folder(entry.path());
      } else if (entry.is_regular_file(error) && is_candidate(entry.path())) {
        add_file(entry.path());
      }
    }
  }

  // Some installers fill a folder with links. What is in the tree is read under its own name, and
  // a link back up the tree would bring in all that lies beside it.
  bool leads_somewhere_new(const std::string& link) {
    const std::string target = real_path(link);
    return !is_under(target, root_) && !is_under(real_path(parent_of(link)), target) &&
           followed_.insert(target).second;
  }

  std::vector<Gpu> gpus_;
  std::optional<Worker> worker_;
  std::string root_;
  std::set<std::string> followed_;
  std::vector<InspectedFile> files_;
};

}  // namespace

std::vector<InspectedFile> inspect(const std::string& path, std::span<const Gpu> gpus) {
  Inspection inspection(gpus);
  if (is_folder(path)) {
    inspection.add_tree(path);
  } else if (is_file(path)) {
    inspection.add_file(path);
  } else {
    fail(ErrorKind::invalid, "cannot inspect {}: {}", path,
         stamp_of(path) ? "it is not a regular file or a folder"
                        : std::generic_category().message(errno));
  }

  std::vector<InspectedFile> files = inspection.take_files();
  if (files.empty()) {
    files.push_back({.path = path});
    for (const Gpu& gpu : gpus) files.back().verdicts.push_back({.gpu = gpu, .runs = true});
  }
  return files;
}

}  // namespace opreg
