#include "registry/resolve/compiler_log.h"

#include <charconv>
#include <map>

#include "support/text.h"

namespace opreg {
namespace {

// They read:
//   ptxas info    : Function properties for axpy
//       0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
//   ptxas info    : Used 10 registers, used 0 barriers, 1024 bytes smem
// After linking, the linker's follow, and count what the kernel calls too:
//   info    : Function properties for 'axpy':
//   info    : used 24 registers, used 0 barriers, 8 stack, 1024 bytes smem
bool is_statistic(std::string_view line) {
  return line.starts_with("ptxas info") || line.starts_with("info    :") ||
         line.starts_with("INFO: ") || line.find(" bytes stack frame, ") != std::string_view::npos;
}

void read_figure(std::string_view line, std::string_view unit, int& figure) {
  const auto end = line.find(unit);
  if (end == std::string_view::npos || end == 0) return;
  const auto begin = line.find_last_not_of("0123456789", end - 1) + 1;
  std::from_chars(line.data() + begin, line.data() + end, figure);
}

}  // namespace

std::string warnings_in(std::string_view log) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(log, "\n")) {
    if (!is_statistic(line)) lines.emplace_back(line);
  }
  return join(lines, "\n");
}

std::string figures_in(std::string_view log) {
  std::string figures;
  for (const std::string_view line : split(log, "\n")) {
    const auto has = [&](const char* words) { return line.find(words) != std::string_view::npos; };
    if (is_statistic(line) && (has(" properties for ") || has(" registers") || has(" stack"))) {
      figures.append(line).append("\n");
    }
  }
  return figures;
}

std::vector<KernelUsage> usage_in(const Code& code) {
  constexpr std::string_view heading = "Function properties for ";
  std::map<std::string_view, KernelUsage> by_symbol;
  KernelUsage* current = nullptr;
  for (const std::string_view line : split(code.log, "\n")) {
    if (!is_statistic(line)) continue;
    if (const auto at = line.find(heading); at != std::string_view::npos) {
      const auto words = split(line.substr(at + heading.size()), "': ");
      current = words.empty() ? nullptr : &by_symbol[words.front()];
    } else if (current != nullptr) {
      read_figure(line, " registers", current->registers);
      read_figure(line, " bytes smem", current->shared_bytes);
      read_figure(line, " bytes stack frame", current->stack_bytes);
      read_figure(line, " stack,", current->stack_bytes);
      read_figure(line, " bytes spill stores", current->spill_store_bytes);
      read_figure(line, " bytes spill loads", current->spill_load_bytes);
    }
  }
  std::vector<KernelUsage> kernels;
  for (const BuiltImage& image : code.images) {
    for (const KernelSymbol& kernel : image.kernels) {
      const auto found = by_symbol.find(kernel.symbol);
      if (found != by_symbol.end()) kernels.emplace_back(found->second).name = kernel.name;
    }
  }
  return kernels;
}

}  // namespace opreg
