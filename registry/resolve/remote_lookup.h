#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/remote/shelves.h"
#include "registry/resolve/lookup.h"

namespace opreg {

// Under which name a remote lists code for this target. Each GPU's cubins have their own, so that
// jobs which push for different GPUs never write the same object. All PTX shares one, since a GPU
// can take that of any older one.
std::string shelf_of(const std::string& target);

// Looks in OPREG_REMOTE for the best that fits, from any toolkit. No fault of a remote is thrown.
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
  struct Found {
    Entry entry;
    Code code;
  };

  std::optional<Code> fetch_once(const std::function<bool()>& can_build);
  bool is_paused(const std::function<bool()>& can_build);
  std::optional<Found> ask();
  std::optional<Found> search();
  std::optional<Found> open(const RemoteObject& object, const Shelved& shelved,
                            Lookup& lookup) const;
  void keep(Found& found, BuildLock& lock) const;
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
