#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/bundle.h"
#include "cache/store.h"
#include "registry/resolve/code.h"
#include "registry/resolve/planner.h"

namespace opreg {

// For targets that are known to be well formed.
bool is_better_target(const std::string& first, const std::string& second);

// Looks among what is already built, and keeps the reason for each thing that it turns down.
class Lookup {
 public:
  Lookup(const Part& part, const Destination& destination, const Trace& trace)
      : part_(part), destination_(destination), trace_(trace) {}

  // The very entry that the plan would make.
  std::optional<Code> planned(const Store& store, const Plan& plan);
  // The best that fits, from any compiler.
  std::optional<Code> best(const Store& store);
  // The same across bundles; with `to_beat`, only among better targets.
  std::optional<Code> best(std::span<const Bundle> bundles, const Store& cache,
                           const std::string& to_beat = {});
  // The same among the images that the manifest lists.
  std::optional<Code> best_listed();

  std::optional<std::string> why_not_target(const std::string& target) const;
  void reject(const std::string& target, const std::string& reason);
  // "sm_80 cubin, sm_86 cubin: a cubin runs only within its major version", one for each reason.
  std::vector<std::string> rejections() const;

 private:
  struct Rejection {
    std::string reason;
    std::vector<std::string> targets;
  };

  std::optional<Code> open(const Store& store, const Candidate& candidate);
  std::optional<Code> open(const Bundle& bundle, const BundleItem& item, const Store& cache);

  const Part& part_;
  const Destination& destination_;
  const Trace& trace_;
  std::vector<Rejection> rejections_;
};

}  // namespace opreg
