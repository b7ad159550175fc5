#include "registry/resolve/search.h"

#include "registry/home.h"
#include "registry/resolve/changes.h"
#include "registry/resolve/device_plan.h"
#include "registry/resolve/libraries.h"
#include "registry/resolve/refusal.h"

namespace opreg {

Search::Search(const Places& places, const Part& part, const Destination& destination,
               const Trace& trace)
    : places_(places),
      part_(part),
      destination_(destination),
      trace_(trace),
      lookup_(part, destination, trace),
      remote_(places.cache, part, destination, trace, places.remote) {}

Search::Result Search::for_load() {
  if (const auto obstacle = why_load_cannot_compile(part_, destination_)) return settle(*obstacle);
  return decide(true);
}

Search::Result Search::for_build() {
  if (const auto obstacle = why_op_cannot_compile(part_, destination_)) return settle(*obstacle);
  return decide(false);
}

Search::Result Search::decide(bool trust_memory) {
  if (auto code = shipped()) return std::move(*code);

  // With nothing in the cache no plan can hit, so others are asked before toolkits are sought.
  const bool has_others = remote_ || !places_.bundles.empty();
  const bool others_first = has_others && places_.cache.candidates(part_.key()).empty();
  if (others_first) {
    if (auto code = built_elsewhere()) return std::move(*code);
  } else if (trust_memory) {
    if (auto code = remembered()) return std::move(*code);
  }

  const auto planned = plan();
  if (const auto* obstacle = std::get_if<Obstacle>(&planned)) return settle(*obstacle);
  const Plan& build = std::get<Plan>(planned);
  if (auto code = lookup_.planned(places_.cache, build)) return std::move(*code);
  if (auto code = others_first ? std::nullopt : built_elsewhere()) return std::move(*code);

  if (trace_) {
    for (const std::string& change : changes_since_last_build(places_.cache, part_, build)) {
      trace_.note("changed", "{}", change);
    }
  }
  return build;
}

Code Search::settle(const Obstacle& obstacle) {
  trace_.note("build", "not possible, so the best that fits will do: {}", obstacle.reason);
  if (auto code = best_at_hand()) return std::move(*code);
  if (auto code = remote_.find([] { return false; })) return std::move(*code);
  refuse(part_, destination_, lookup_.rejections(), remote_.shortfall(), obstacle);
}

std::optional<Code> Search::best_at_hand() {
  if (part_.op().bundled_files) return lookup_.best(places_.bundles, places_.cache);
  if (part_.is_prebuilt()) return lookup_.best_listed();
  if (auto code = shipped()) return code;
  auto local = lookup_.best(places_.cache);
  auto better = lookup_.best(places_.bundles, places_.cache, local ? local->target : "");
  return better ? std::move(better) : std::move(local);
}

std::variant<Plan, Obstacle> Search::plan(const Trace& trace) const {
  if (auto obstacle = why_op_cannot_compile(part_, destination_)) return std::move(*obstacle);
  auto planned = plan_build(part_, destination_, places_.cache, places_.toolkits, trace);
  if (std::holds_alternative<Obstacle>(planned)) return planned;
  return with_libraries(std::get<Plan>(std::move(planned)), part_, places_.cache, Packages::sought);
}

// It is part of the install, and so counts as cached.
std::optional<Code> Search::shipped() {
  if (!part_.is_host() || part_.is_extension() || part_.is_emulated()) return std::nullopt;
  const std::string path = path_in(home(), "prebuilt");
  try {
    const Bundle bundle(path);
    auto code = lookup_.best({&bundle, 1}, places_.cache);
    if (code) code->outcome = Outcome::cached;
    return code;
  } catch (const Error& error) {
    // There is none while opreg itself is being built.
    if (stamp_of(path)) warn_of_bundle(path, error.what());
    return std::nullopt;
  }
}

// What the last search for toolkits, or the last fetch, leads to.
std::optional<Code> Search::remembered() {
  if (auto recalled = recall_plan(part_, destination_, places_.toolkits, trace_)) {
    const auto planned =
        with_libraries(std::move(*recalled), part_, places_.cache, Packages::remembered);
    if (const auto* build = std::get_if<Plan>(&planned)) {
      if (auto code = lookup_.planned(places_.cache, *build)) return code;
    }
  }
  return places_.bundles.empty() ? remote_.kept() : std::nullopt;
}

std::optional<Code> Search::built_elsewhere() {
  if (auto code = lookup_.best(places_.bundles, places_.cache)) return code;
  return remote_.find([&] { return std::holds_alternative<Plan>(plan(Trace())); });
}

}  // namespace opreg
