#include "registry/resolve/code.h"

#include <algorithm>
#include <set>

#include "builders/protocol.h"
#include "registry/extension/library_fit.h"
#include "registry/image/fit.h"
#include "support/text.h"

namespace opreg {
namespace {

void check_target(const std::string& wanted, const std::string& found) {
  // A cubin does not have to record "f", as it reaches the same GPUs without.
  const bool lost_family = wanted.starts_with("sm_") && wanted == found + "f";
  if (found != wanted && !lost_family) {
    fail(ErrorKind::failed, "the image is for {}, not {}; an option may have changed the target",
         found, wanted);
  }
}

void assign_kernels(BuildOutput& output, const CudaPath& path) {
  const bool is_linked = !path.link.empty();
  std::set<std::string> assigned;
  for (BuiltImage& image : output.images) {
    std::set<std::string> defined;
    for (const KernelLayout& kernel : read_gpu_image(image.bytes).kernels) {
      defined.insert(kernel.symbol);
    }
    std::erase_if(image.kernels, [&](const KernelSymbol& kernel) {
      if (!defined.contains(kernel.symbol)) return true;
      if (assigned.insert(kernel.name).second) return false;
      // A template is made in each source that sees it, and is the same in all.
      if (is_linked || kernel.name.find('<') != std::string::npos) return true;
      fail(ErrorKind::failed, "two sources define the kernel \"{}\"", kernel.name);
    });
  }
}

void check_all_defined(const BuildOutput& output, const CudaPath& path) {
  for (const std::string& name : path.kernels) {
    const auto defines = [&](const BuiltImage& image) {
      return std::ranges::count(image.kernels, name, &KernelSymbol::name) != 0;
    };
    if (std::ranges::any_of(output.images, defines)) continue;
    fail(ErrorKind::failed, "no source defines the kernel \"{}\"{}{}", name,
         output.refusals.empty() ? "" : "\n", trim(output.refusals));
  }
}

}  // namespace

Code code_from(BuildOutput output, const Part& part, const Plan& plan) {
  if (!part.is_host()) assign_kernels(output, part.path(plan.target));
  if (!part.is_host() || part.is_emulated()) check_all_defined(output, part.path(plan.target));
  return {.target = plan.target,
          .builder = plan.builder.name,
          .compiler = plan.builder.identity,
          .is_extension = part.is_extension(),
          .images = std::move(output.images),
          .log = std::move(output.log),
          .outcome = Outcome::compiled};
}

std::vector<std::string> blobs_of(const Code& code) {
  std::vector<std::string> blobs = {code.log};
  for (const BuiltImage& image : code.images) {
    blobs.push_back(encode(image.kernels));
    blobs.push_back(image.bytes);
  }
  return blobs;
}

Code code_from(Entry entry) {
  std::vector<std::string>& blobs = entry.blobs;
  if (blobs.size() < 3 || blobs.size() % 2 == 0) fail(ErrorKind::failed, "it holds no whole image");
  Code code{.target = entry.label.target,
            .builder = entry.label.builder,
            .compiler = entry.label.compiler,
            .is_extension = entry.label.part == "extension",
            .log = std::move(blobs[0]),
            .inputs = std::move(entry.label.inputs)};
  for (std::size_t i = 1; i < blobs.size(); i += 2) {
    code.images.push_back({std::move(blobs[i + 1]), decode<std::vector<KernelSymbol>>(blobs[i])});
  }
  return code;
}

std::optional<std::string> misfit(const Code& code, const Destination& destination) {
  if (code.is_extension) return library_misfit(code.images.front().bytes, destination);
  for (const BuiltImage& image : code.images) {
    if (destination.is_gpu()) {
      const ImageFacts facts = read_gpu_image(image.bytes);
      check_target(code.target, to_string(facts.arch));
      if (auto reason = misfit(facts, destination.gpu())) return reason;
    } else {
      const CpuLevel level = read_host_image(image.bytes);
      check_target(code.target, to_string(level));
      if (auto reason = misfit(level, destination.cpu())) return reason;
    }
  }
  return std::nullopt;
}

std::string describe_target(const std::string& target) {
  if (target.starts_with("sm_")) return target + " cubin";
  if (target.starts_with("compute_")) return target + " PTX";
  return target + (target.starts_with("lto_") ? " IR" : " code");
}

}  // namespace opreg
