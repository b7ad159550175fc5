#include "registry/resolve/refusal.h"

#include "support/fail.h"
#include "support/settings.h"

namespace opreg {
namespace {

std::string quoted_for_shell(const std::string& word) {
  if (word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]`{|}~") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

std::string title_of(const Manifest& op) {
  return op.variants.empty() ? op.name : fmt::format("{} ({})", op.name, variant_name(op));
}

std::string advice_on_error(const Part& part, std::string_view error) {
  if (!part.is_host() || part.is_emulated() || part.is_extension()) return "";
  // In Clang's words, and in GCC's.
  const auto says = [&](const char* words) { return error.find(words) != std::string_view::npos; };
  if (!says("fatal error: ") || !(says("' file not found") || says(": No such file"))) return "";
  return "\n  note    host code has no headers of the C or C++ library"
         "\n  fix     for those, build the op as an [extension]; for others, add to include_dirs";
}

std::string build_line(const Manifest& op, const std::string& arch) {
  std::string line =
      fmt::format("opreg {} {} --arch {}", op.bundled_files ? "bundle create FILE" : "build",
                  op.found_by_name ? op.name : quoted_for_shell(op.folder), arch);
  for (const VariantParameter& each : op.variants) {
    line += fmt::format(" --set {}={}", each.name, each.spelling());
  }
  return line;
}

std::optional<Obstacle> why_op_cannot_compile(const Part& part, const Destination& destination) {
  const Manifest& op = part.op();
  if (auto obstacle = excluded_by_archs(part, destination)) return obstacle;
  if (op.bundled_files) {
    return Obstacle{"the op has no folder here, only the bundle " + op.folder,
                    "where its folder is, " + build_line(op, destination.spelling())};
  }
  if (!part.is_prebuilt()) return std::nullopt;
  return Obstacle{"the op has only prebuilt images",
                  fmt::format("add one for {} to `images` in {}", destination.spelling(),
                              path_in(op.folder, "op.toml"))};
}

std::optional<Obstacle> why_load_cannot_compile(const Part& part, const Destination& destination) {
  if (auto obstacle = why_op_cannot_compile(part, destination)) return obstacle;
  if (switch_setting("OPREG_JIT", true)) return std::nullopt;
  if (part.is_emulated()) return Obstacle{"OPREG_JIT=off", "load it once with OPREG_JIT=on"};
  return Obstacle{"OPREG_JIT=off", !part.op().has_manifest()
                                       ? "load it once with OPREG_JIT=on, or record that with "
                                         "OPREG_RECORD and use opreg build --from"
                                       : build_line(part.op(), destination.spelling())};
}

void refuse(const Part& part, const Destination& destination, const std::vector<std::string>& found,
            const std::string& at_remote, const Obstacle& obstacle) {
  std::string text =
      fmt::format("{} cannot {} {}", title_of(part.op()),
                  destination.is_named ? "be built for" : "run on", destination.name);
  for (const std::string& line : found) text += "\n  found   " + line;
  if (found.empty()) text += "\n  found   nothing built from these sources";
  if (!at_remote.empty()) text += "\n  remote  " + at_remote;
  fail(ErrorKind::unfit, "{}\n  build   not possible: {}\n  fix     {}", text, obstacle.reason,
       obstacle.fix);
}

}  // namespace opreg
