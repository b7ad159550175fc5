#include <opreg/artifacts.h>

#include <algorithm>
#include <cstring>

#include "cache/index.h"
#include "registry/build_targets.h"
#include "registry/bundle/bundled_code.h"
#include "registry/manifest/variants.h"
#include "registry/resolve/compiler_log.h"
#include "registry/resolve/resolver.h"
#include "support/concurrently.h"
#include "support/fail.h"

namespace opreg {
namespace {

BuildInfo info_on(const Code& code, const Manifest& op) {
  BuildInfo info{code.target, variant_name(op), code.compiler, 0, usage_in(code)};
  for (const BuiltImage& image : code.images) info.size += image.bytes.size();
  return info;
}

// Throws where the entry is damaged, or is for a variant or part that the op no longer has.
std::optional<BuildInfo> info_if_current(const Manifest& op, const IndexRow& row) {
  const Manifest variant = variant_named(op, row.variant);
  const auto part = Part::named(row.part, variant);
  if (!part) return std::nullopt;
  Entry entry = read_entry(read_file(row.path).value_or(""));
  if (entry.label.recipe != part->recipe() || first_change(entry.label.inputs, part->roots()))
    return {};
  return info_on(code_from(std::move(entry)), variant);
}

Code build(Resolver& resolver, const Part& part, const Destination& destination) {
  return resolver.for_build(part, destination, Trace::logged(part.op().name), [](const Plan&) {});
}

std::vector<Code> device_builds(Resolver& resolver, const Manifest& op,
                                const BuildTargets& targets) {
  if (op.extension) {
    const auto gpus = op.runs_on_gpu() ? targets.gpus : std::vector<Destination>();
    return {build(resolver, Part::extension(op), targets.cpus.front().with(gpus))};
  }
  if (!op.cuda) return {};
  if (targets.gpus.empty() && !op.runs_on_cpu()) {
    fail(ErrorKind::unfit, "{} has only CUDA code, and {}", op.name,
         targets.no_gpu.empty() ? "no GPU arch was named" : targets.no_gpu);
  }
  const Part part = Part::device_code(op);
  std::vector<Code> builds(targets.gpus.size());
  concurrently(builds.size(), resolver.jobs(),
               [&](std::size_t i) { builds[i] = build(resolver, part, targets.gpus[i]); });
  return builds;
}

// An entry holds no PTX beside its cubin, as every load would have to read it.
Code ptx_behind(Resolver& resolver, const Manifest& op, const std::string& target) {
  Manifest twin = op;
  twin.cuda = CudaSpec{.paths = {Part::device_code(op).path(target)}};
  Arch arch = parse_archs(target).front();
  arch.kind = Arch::Kind::ptx;
  return build(resolver, Part::device_code(twin), Destination::named(arch));
}

void add_images(std::vector<Artifact>& files, const std::string& stem, const Code& code) {
  const char* ending = code.target.starts_with("sm_")        ? "cubin"
                       : code.target.starts_with("compute_") ? "ptx"
                                                             : "so";
  for (std::size_t i = 0; i < code.images.size(); ++i) {
    const std::string number = code.images.size() > 1 ? fmt::format(".{}", i + 1) : "";
    files.push_back({fmt::format("{}{}.{}", stem, number, ending), code.images[i].bytes});
  }
}

}  // namespace

std::vector<BuildInfo> cached_builds(const Manifest& op) {
  std::vector<BuildInfo> builds;
  for (const IndexRow& row : entries_of(Store::cache(), op.name)) {
    try {
      if (auto info = info_if_current(op, row)) builds.push_back(std::move(*info));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it matches no source of today
    }
  }
  for (Entry& entry : current_bundled_entries(op)) {
    std::string variant = entry.label.variant;
    builds.emplace_back(info_on(code_from(std::move(entry)), op)).variant = std::move(variant);
  }
  std::ranges::stable_sort(builds, [](const BuildInfo& a, const BuildInfo& b) {
    return ::strverscmp((a.variant + a.target).c_str(), (b.variant + b.target).c_str()) < 0;
  });
  return builds;
}

std::vector<BuildInfo> builds_for(const Manifest& op, std::string_view archs) {
  Resolver resolver;
  std::vector<BuildInfo> builds;
  for (const Code& code : device_builds(resolver, op, read_build_targets(archs))) {
    builds.push_back(info_on(code, op));
  }
  return builds;
}

std::vector<Artifact> dump_op(const Manifest& op, std::string_view archs) {
  const BuildTargets targets = read_build_targets(archs);
  Resolver resolver;
  std::vector<Code> builds = device_builds(resolver, op, targets);
  for (const Destination& cpu : targets.cpus) {
    if (op.host) builds.push_back(build(resolver, Part::host_code(op), cpu));
  }

  std::string prefix = op.name;
  for (const VariantParameter& each : op.variants)
    prefix += '.' + each.name + '-' + each.spelling();
  const bool has_sources = op.cuda && op.cuda->images.empty() && !op.bundled_files;
  std::vector<Artifact> files;
  for (const Code& code : builds) {
    const std::string stem = prefix + '.' + code.target;
    add_images(files, stem, code);
    if (code.target.starts_with("sm_") && has_sources) {
      add_images(files, stem, ptx_behind(resolver, op, code.target));
    }
    files.push_back({stem + ".log", code.log});
  }
  return files;
}

}  // namespace opreg
