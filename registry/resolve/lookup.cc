#include "registry/resolve/lookup.h"

#include <algorithm>
#include <cstring>

#include "cache/freshness.h"
#include "registry/bundle/bundled_code.h"
#include "registry/extension/target.h"
#include "registry/image/fit.h"
#include "registry/resolve/listed_images.h"
#include "registry/resolve/targets.h"
#include "support/text.h"

namespace opreg {
namespace {

// A file's name may say anything, and a later release may know targets that this one does not.
std::optional<Arch> arch_in(const std::string& target) {
  try {
    const std::vector<Arch> archs = parse_archs(target);
    return archs.size() == 1 ? std::optional(archs.front()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_better_target(const std::string& first, const std::string& second) {
  if (const auto host = ExtensionTarget::parse(first)) {
    return is_better(*host, ExtensionTarget::parse(second).value());
  }
  return is_better(parse_archs(first).front(), parse_archs(second).front());
}

// Going by the name alone, which saves reading what cannot serve. It never lets anything in.
std::optional<std::string> Lookup::why_not_target(const std::string& target) const {
  constexpr const char* unknown = "this opreg does not know that target";
  constexpr const char* other = "another target was asked for";
  if (part_.is_extension()) {
    return opreg::why_not_target(target, part_.op().extension.value(), destination_);
  }
  if (part_.is_host()) {
    const auto level = parse_cpu_level(target);
    if (!level) return unknown;
    if (destination_.is_named && *level != destination_.cpu()) return other;
    return misfit(*level, destination_.cpu());
  }
  if (target.starts_with("lto_")) return misfit({Arch{Arch::Kind::lto}}, destination_.gpu());
  const auto arch = arch_in(target);
  if (!arch) return unknown;
  if (auto reason = misfit({*arch}, destination_.gpu())) return reason;
  if (!allows(part_.cuda().archs, *arch)) return "it is outside the op's archs";
  if (destination_.is_named && !part_.is_prebuilt() &&
      std::ranges::count(wanted_targets(part_, destination_), *arch) == 0) {
    return other;
  }
  return std::nullopt;
}

std::optional<Code> Lookup::open(const Store& store, const Candidate& candidate) {
  auto entry = Store::read(candidate);
  if (!entry) {
    reject(candidate.target, "its file was damaged or could not be read");
    return std::nullopt;
  }
  auto reason = first_change(store, candidate, entry->label.inputs, part_.roots());
  try {
    Code code = code_from(std::move(*entry));
    if (!reason) reason = misfit(code, destination_);
    if (!reason) {
      trace_.note("found", "{}, by {}, in {}", describe_target(code.target), code.compiler,
                  candidate.path);
      return code;
    }
  } catch (const Error& error) {
    Store::discard(candidate, error.what());
    reason = error.what();
  }
  reject(candidate.target, *reason);
  return std::nullopt;
}

std::optional<Code> Lookup::planned(const Store& store, const Plan& plan) {
  for (const Candidate& candidate : store.candidates(part_.key())) {
    const bool serves = candidate.target == plan.target ||
                        (part_.is_extension() && covers(candidate.target, plan.target));
    if (serves && candidate.built_by(plan.builder.identity)) {
      if (auto code = open(store, candidate)) return code;
    } else if (trace_) {
      reject(candidate.target, why_not_target(candidate.target)
                                   .value_or(serves ? "another compiler built it"
                                                    : "the target here is " + plan.target));
    }
  }
  return std::nullopt;
}

std::optional<Code> Lookup::best(const Store& store) {
  std::vector<Candidate> candidates = store.candidates(part_.key());
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const auto reason = why_not_target(candidate.target);
    if (reason) reject(candidate.target, *reason);
    return reason.has_value();
  });
  std::ranges::stable_sort(candidates, is_better_target, &Candidate::target);
  for (const Candidate& candidate : candidates) {
    if (auto code = open(store, candidate)) return code;
  }
  return std::nullopt;
}

std::optional<Code> Lookup::open(const Bundle& bundle, const BundleItem& item, const Store& cache) {
  std::optional<std::string> reason;
  try {
    Entry entry = read_bundled_entry(bundle, item);
    if (const auto change = why_stale(entry.label, part_, cache)) {
      reason = fmt::format("{} does not match the op: {}", bundle.path(), *change);
    }
    Code code = code_from(std::move(entry));
    if (!reason) reason = misfit(code, destination_);
    if (!reason) {
      trace_.note("found", "{}, by {}, in the bundle {}", describe_target(code.target),
                  code.compiler.empty() ? "its author" : code.compiler, bundle.path());
      code.outcome = Outcome::fetched;
      return code;
    }
  } catch (const Error& error) {
    warn_of_bundle(bundle.path(), error.what());
    reason = fmt::format("{}: {}", bundle.path(), error.what());
  }
  reject(item.tag, *reason);
  return std::nullopt;
}

std::optional<Code> Lookup::best(std::span<const Bundle> bundles, const Store& cache,
                                 const std::string& to_beat) {
  if (bundles.empty()) return std::nullopt;
  const std::string group = group_of(part_);
  std::vector<std::pair<const Bundle*, BundleItem>> found;
  for (const Bundle& bundle : bundles) {
    try {
      for (BundleItem& item : bundle.find(group)) {
        if (const auto reason = why_not_target(item.tag)) {
          reject(item.tag, *reason);
        } else if (to_beat.empty() || is_better_target(item.tag, to_beat)) {
          found.emplace_back(&bundle, std::move(item));
        }
      }
    } catch (const Error& error) {
      warn_of_bundle(bundle.path(), error.what());
    }
  }
  std::ranges::stable_sort(found, is_better_target,
                           [](const auto& each) -> const std::string& { return each.second.tag; });
  for (const auto& [bundle, item] : found) {
    if (auto code = open(*bundle, item, cache)) return code;
  }
  return std::nullopt;
}

std::optional<Code> Lookup::best_listed() {
  for (ListedCode& listed : read_listed_images(part_)) {
    const std::string& target = listed.code.target;
    auto reason = why_not_target(target);
    if (!reason) reason = misfit(listed.code, destination_);
    if (!reason && !listed.lacks.empty()) reason = "it has no kernel " + listed.lacks;
    if (!reason) {
      trace_.note("found", "{}, among the op's images", describe_target(target));
      return std::move(listed.code);
    }
    reject(target, *reason);
  }
  return std::nullopt;
}

void Lookup::reject(const std::string& target, const std::string& reason) {
  auto same = std::ranges::find(rejections_, reason, &Rejection::reason);
  if (same == rejections_.end()) same = rejections_.insert(same, {reason});
  const std::string described = describe_target(target);
  if (std::ranges::count(same->targets, described) != 0) return;
  const auto by_number = [](const std::string& first, const std::string& second) {
    return ::strverscmp(first.c_str(), second.c_str()) < 0;
  };
  same->targets.insert(std::ranges::upper_bound(same->targets, described, by_number), described);
  trace_.note("refused", "{}: {}", described, reason);
}

std::vector<std::string> Lookup::rejections() const {
  std::vector<std::string> lines;
  lines.reserve(rejections_.size());
  for (const auto& [reason, targets] : rejections_) lines.push_back(join(targets) + ": " + reason);
  return lines;
}

}  // namespace opreg
