#include "registry/resolve/listed_images.h"

#include <algorithm>
#include <map>

#include "registry/image/fit.h"
#include "support/demangle.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

// A kernel is named by its symbol, or as C++ would: "scale<float, 4>".
bool is_named(const KernelLayout& kernel, const std::string& name) {
  if (kernel.symbol == name) return true;
  const std::string declaration = without_blanks(demangle(kernel.symbol).value_or(""));
  const std::string opening = without_blanks(name) + '(';
  return declaration.starts_with(opening) || declaration.starts_with("void" + opening);
}

// With no source there are no types, only sizes.
KernelSymbol symbol_of(const KernelLayout& kernel, const std::string& name) {
  KernelSymbol symbol{name, kernel.symbol};
  for (const std::size_t size : kernel.parameter_sizes) symbol.parameters.push_back({"", size});
  return symbol;
}

ListedCode gather(std::vector<GpuImage> images, std::vector<std::string> wanted) {
  Code code{.target = to_string(images.front().facts.arch), .builder = "none"};
  for (GpuImage& image : images) {
    BuiltImage built{std::move(image.bytes)};
    std::erase_if(wanted, [&](const std::string& name) {
      const auto matches = [&](const KernelLayout& kernel) { return is_named(kernel, name); };
      const auto& kernels = image.facts.kernels;
      if (std::ranges::count_if(kernels, matches) > 1) {
        fail(ErrorKind::invalid, "several kernels are named {}; list one by its symbol", name);
      }
      const auto found = std::ranges::find_if(kernels, matches);
      if (found != kernels.end()) built.kernels.push_back(symbol_of(*found, name));
      return found != kernels.end();
    });
    if (!built.kernels.empty()) code.images.push_back(std::move(built));
  }
  return {std::move(code), wanted.empty() ? "" : wanted.front()};
}

}  // namespace

std::vector<ListedCode> read_listed_images(const Part& part) {
  // Images of one arch from two toolkits are rivals, of which the driver may take only the older.
  using Kind = std::pair<Arch, std::optional<Version>>;
  const auto order = [](const Kind& a, const Kind& b) {
    return a.first != b.first ? is_better(a.first, b.first) : a.second > b.second;
  };
  std::map<Kind, std::vector<GpuImage>, decltype(order)> by_kind;
  for (const std::string& file : part.cuda().images) {
    const std::string path = path_in(part.op().folder, file);
    try {
      for (GpuImage& image : unpack_gpu_images(read_file(path).value_or(""))) {
        const ImageFacts& facts = image.facts;
        const std::optional<Version> needs =
            facts.ptx_isa ? facts.ptx_isa : Version{facts.toolkit.value_or(Version{}).major};
        by_kind[{facts.arch, needs}].push_back(std::move(image));
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", path, error.what());
    }
  }
  std::vector<ListedCode> listed;
  listed.reserve(by_kind.size());
  for (auto& [kind, images] : by_kind) {
    listed.push_back(gather(std::move(images), part.cuda().paths.front().kernels));
  }
  return listed;
}

}  // namespace opreg
