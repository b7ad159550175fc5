#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "registry/resolve/lookup.h"
#include "registry/resolve/remote_lookup.h"

namespace opreg {

// What a load would meet, found without compiling.
struct Survey {
  std::optional<Code> at_hand;  // the best that is built, verified and fits
  std::vector<std::string> rejections;
  std::optional<Obstacle> obstacle;  // why no more can be compiled
};

// From a part of an op and a destination to code that fits it:
//
//   choose a target -> look up ---hit---> check bytes -> check fit
//                         | miss: bundles, the remote, a builder   ^
//
// Threads may share one. Its workers end with it.
class Resolver {
 public:
  using OnCompile = std::function<void(const Plan&)>;

  // What goes into a bundle must not depend on what other bundles, or the remote, hold.
  enum class Bundles : std::uint8_t { used, ignored };

  explicit Resolver(std::size_t jobs = 0, Bundles bundles = Bundles::used);

  // For a load, which OPREG_JIT=off keeps from compiling.
  Code for_load(const Part& part, const Destination& destination, const Trace& trace);
  // For a build ahead of time, which also looks for toolkits afresh.
  Code for_build(const Part& part, const Destination& destination, const Trace& trace,
                 const OnCompile& on_compile);
  // The same, where the result need not reach the cache.
  Code for_bundle(const Part& part, const Destination& destination, const Trace& trace,
                  const OnCompile& on_compile);
  // Tells `trace` all that a load would decide, and stops short of compiling.
  void rehearse(const Part& part, const Destination& destination, const Trace& trace);
  // Both throw where nothing can be compiled, whatever is at hand.
  Plan plan_for(const Part& part, const Destination& destination);
  Code uncached(const Part& part, const Destination& destination);
  Survey survey(const Part& part, const Destination& destination);

  std::size_t jobs() { return workers_.size(); }

 private:
  using Decision = std::variant<Code, Plan>;

  std::variant<Plan, Obstacle> plan_afresh(const Part& part, const Destination& destination,
                                           const Trace& trace);
  Decision decide_load(const Part& part, const Destination& destination, const Trace& trace,
                       RemoteLookup remote);
  Decision decide(const Part& part, const Destination& destination, const Trace& trace,
                  const std::optional<Obstacle>& forbidden, RemoteLookup remote);
  std::optional<Code> shipped(const Part& part, Lookup& lookup) const;
  bool only_bundles_may_have(const Part& part) const;
  std::optional<Code> best_at_hand(const Part& part, Lookup& lookup) const;
  Code compile(const Part& part, const Destination& destination, const Plan& plan,
               const Trace& trace);

  Store cache_;
  std::vector<Bundle> bundles_;
  RemoteLookup::Use remote_use_;
  WorkerPool workers_;
  ToolkitFinder toolkits_;
};

// The command that builds this variant of the op.
std::string build_line(const Manifest& op, const std::string& arch);

// Why a load may not compile this, where OPREG_JIT or the op itself rules that out.
std::optional<Obstacle> why_load_cannot_compile(const Part& part, const Destination& destination);

}  // namespace opreg
