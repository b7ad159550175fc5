#pragma once

#include <optional>
#include <span>
#include <variant>

#include "registry/resolve/lookup.h"
#include "registry/resolve/remote_lookup.h"

namespace opreg {

// One look for one part of an op. The order is: the shipped host code, the local entry that would
// be compiled now, bundles, the remote. Where nothing can be compiled, the best that fits will do.
class Search {
 public:
  struct Places {
    const Store& cache;
    std::span<const Bundle> bundles;
    RemoteLookup::Use remote;
    ToolkitFinder& toolkits;
  };

  // Code that fits, or how to compile it.
  using Result = std::variant<Code, Plan>;

  Search(const Places& places, const Part& part, const Destination& destination,
         const Trace& trace);

  // Both throw the refusal where there is neither. A load obeys OPREG_JIT, and trusts what is
  // remembered of the toolkits as long as that leads to a hit.
  Result for_load();
  Result for_build();

  // It touches no network.
  std::optional<Code> best_at_hand();
  std::variant<Plan, Obstacle> plan() const { return plan(trace_); }
  std::vector<std::string> rejections() const { return lookup_.rejections(); }

 private:
  Result decide(bool trust_memory);
  Code settle(const Obstacle& obstacle);
  std::variant<Plan, Obstacle> plan(const Trace& trace) const;
  std::optional<Code> shipped();
  std::optional<Code> remembered();
  std::optional<Code> built_elsewhere();

  Places places_;
  const Part& part_;
  const Destination& destination_;
  const Trace& trace_;
  Lookup lookup_;
  RemoteLookup remote_;
};

}  // namespace opreg
