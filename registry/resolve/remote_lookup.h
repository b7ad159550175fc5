#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "registry/resolve/remote_search.h"

namespace opreg {

// Asks OPREG_REMOTE as seldom as can be: once for all who wait, not again for what the cache has
// kept, and not soon after a failure. No fault of a remote is thrown.
class RemoteLookup {
 public:
  // A rehearsal asks the remote, and keeps nothing of what it finds.
  enum class Use : std::uint8_t { fetch, rehearse, none };

  RemoteLookup(const Store& cache, const Part& part, const Destination& destination,
               const Trace& trace, Use use);

  explicit operator bool() const { return use_ != Use::none; }

  // What an earlier fetch left in the cache. It touches no network.
  std::optional<Code> kept() const;

  // That, or else the remote's. It asks only once. The pause after a failure is shorter where
  // `can_build` denies that there is anything to fall back on.
  std::optional<Code> find(const std::function<bool()>& can_build);

  // Why the remote gave nothing, for a refusal. Empty where it was not asked.
  const std::string& shortfall() const { return shortfall_; }

 private:
  std::optional<Code> fetch_once(const std::function<bool()>& can_build);
  bool is_paused(const std::function<bool()>& can_build);
  std::optional<Fetched> ask();
  void keep(Fetched& found, BuildLock& lock) const;
  std::string note_name() const;
  void fall_short(std::string_view reason);

  const Store& cache_;
  const Part& part_;
  const Destination& destination_;
  const Trace& trace_;
  std::string name_;
  Use use_;
  std::string shortfall_;
};

}  // namespace opreg
