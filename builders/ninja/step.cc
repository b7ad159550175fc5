#include "builders/ninja/step.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "builders/host/programs.h"
#include "builders/host/watched_compile.h"
#include "cache/eviction.h"
#include "cache/inventory.h"
#include "cache/size_limit.h"
#include "cache/store.h"
#include "support/codec.h"
#include "support/text.h"

namespace opreg {

OPREG_RECORD(Step, title, owner, source, output, command, identity, option_files, fixed_dirs,
             is_header, is_brief, header, hints)
OPREG_RECORD(StepResult, inputs, log, names, error)

namespace {

// Scratch files need not survive a crash, so they are not synced.
void write(const std::string& path, std::string_view bytes) {
  if (!std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes)).flush()) {
    fail_with_errno("write", std::filesystem::absolute(path).string());
  }
}

Label label_of(const Step& step) {
  const char* part = step.is_header ? "header" : "object";
  return {.op = step.owner,
          .part = part,
          .recipe = {{"part", part},
                     {"command", join(step.command, "\n")},
                     {"source", Digest::of(read_file(step.source).value_or("")).hex()}},
          .target = part,
          .builder = "ninja",
          .compiler = step.identity};
}

// The folders that are searched without an option: those of variables, and nvcc's own.
std::vector<std::string> folders_behind(const std::vector<std::string>& read) {
  const std::string named = environment("CPATH") + ':' + environment("CPLUS_INCLUDE_PATH");
  std::set<std::string> folders;
  for (const std::string_view folder : split(named, ":")) folders.emplace(folder);
  for (const std::string& path : read) {
    for (const std::string_view end : {"/include/", "/include/cccl/"}) {
      const auto at = path.find(end);
      if (path.starts_with('/') && at != std::string::npos) {
        folders.insert(path.substr(0, at + end.size()));
      }
    }
  }
  return {folders.begin(), folders.end()};
}

StepResult compile(const Step& step) {
  Command command = step.command + step.hints;
  if (!step.header.empty()) command = command + Command{"-fpch-deps", "-include", step.header};
  std::vector<std::string> names;
  const auto look = [&](std::vector<std::string> read) {
    std::erase_if(read, [&](const std::string& path) {
      return !step.header.empty() && path.starts_with(step.header);
    });
    if (step.is_header) names = names_sought(read, step.fixed_dirs + folders_behind(read));
    const BuildRequest view{.roots = {std::filesystem::current_path()},
                            .sources = {step.source},
                            .include_dirs = folders_behind(read),
                            .defines = step.command,
                            .options = step.command};
    return inputs_behind(read + step.option_files, view, step.fixed_dirs);
  };
  Compiled compiled = compile_watched(command, step.source, step.output, look);
  return {std::move(compiled.inputs), std::move(compiled.log), std::move(names)};
}

// A precompiled header is too large to copy for each build. So it is a file of its own, which the
// compiler reads where it lies, and its entry holds only this.
std::string checksum_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Hasher pieces;
  std::string piece(1 << 18, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    pieces.add(Digest::of({piece.data(), static_cast<std::size_t>(file.gcount())}).hex());
  }
  return pieces.digest().hex();
}

std::string header_file(const std::string& checksum) {
  return Store::cache().path("precompiled/" + checksum + ".gch");
}

void keep(Label label, const Step& step, const StepResult& result) {
  const Store cache = Store::cache();
  std::string output = read_file(step.output).value_or("");
  if (step.is_header) {
    const std::string checksum = checksum_of(step.output);
    cache.provide(header_file(checksum), output);
    evict(cache, size_limit());
    output = checksum;
  }
  label.inputs = result.inputs;
  cache.publish({std::move(label), {result.log, join(result.names, "\n"), std::move(output)}});
}

bool put_in_place(const Step& step, const std::string& output) {
  if (!step.is_header) {
    write(step.output, output);
    return true;
  }
  const std::string file = header_file(output);
  if (checksum_of(file) != output) return false;
  mark_used(file);
  std::filesystem::remove(step.output);
  std::filesystem::create_symlink(file, step.output);
  return true;
}

}  // namespace

std::optional<StepResult> restore(const Step& step) {
  const std::vector<std::string> roots{"."};
  for (const Candidate& candidate : Store::cache().candidates(key_of(label_of(step).recipe))) {
    auto entry = candidate.built_by(step.identity) ? Store::read(candidate) : std::nullopt;
    if (!entry || entry->blobs.size() != 3 || first_change(entry->label.inputs, roots)) continue;
    if (!put_in_place(step, entry->blobs[2])) {
      std::remove(candidate.path.c_str());  // or it would keep the place of the next
      continue;
    }
    const auto names = split(entry->blobs[1], "\n");
    StepResult result{entry->label.inputs, entry->blobs[0], {names.begin(), names.end()}};
    write(step.output + ".result", encode(result));
    return result;
  }
  return std::nullopt;
}

void hand_over(const Step& step) {
  std::filesystem::remove(step.output + ".result");
  write(step.output + ".step", encode(step));
}

int perform(const std::string& output) {
  const auto step = decode<Step>(read_file(output + ".step").value_or(""));
  Label label = label_of(step);
  StepResult result;
  try {
    result = compile(step);
  } catch (const Error& error) {
    result.error = error.what();
  }
  write(output + ".result", encode(result));
  if (!result.error.empty()) return 1;
  try {
    keep(std::move(label), step, result);
  } catch (const Error&) {
    // An object still serves this build, whose own entry will tell what is wrong with the cache.
    if (step.is_header) return 1;
  }
  return 0;
}

std::optional<StepResult> result_of(const Step& step) {
  const auto bytes = read_file(step.output + ".result");
  return bytes ? std::optional(decode<StepResult>(*bytes)) : std::nullopt;
}

}  // namespace opreg
