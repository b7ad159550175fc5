#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "registry/manifest/variants.h"
#include "registry/run/loaded_op.h"
#include "support/growing_map.h"

namespace opreg {

// This process's memory of what it has loaded. Only successes are kept, so a mended op loads at the
// next try. Looking up takes no lock and allocates nothing.
class OpTable {
 public:
  struct Choice {
    Device device;
    VariantValues values;

    auto operator<=>(const Choice&) const = default;
  };

  // All that is loaded of one op.
  class Family {
   public:
    explicit Family(Manifest manifest) : manifest_(std::move(manifest)) {}

    // As it was at the op's first load, with its defaults. It serves all later variants and
    // devices, so that they agree.
    const Manifest& manifest() const { return manifest_; }

    const LoadedOp* find(const Choice& choice) const {
      const LoadedOp* const* loaded = loaded_.find(hash_of(choice), choice);
      return loaded != nullptr ? *loaded : nullptr;
    }
    // Most loads set nothing, and so need not work out any values.
    const LoadedOp* find_default(Device device) const {
      const LoadedOp* const* loaded = defaults_.find(device.index, device);
      return loaded != nullptr ? *loaded : nullptr;
    }
    const LoadedOp& add(const Choice& choice, const LoadedOp* op) {
      if (choice.values == values_for(manifest_)) {
        defaults_.add(choice.device.index, choice.device, op);
      }
      return *loaded_.add(hash_of(choice), choice, op);
    }

   private:
    std::size_t hash_of(const Choice& choice) const {
      std::size_t hash = choice.device.index;
      for (std::size_t i = 0; i < manifest_.variants.size(); ++i)
        hash = hash * 31 + choice.values[i];
      return hash;
    }

    Manifest manifest_;
    GrowingMap<Choice, const LoadedOp*, 127> loaded_;
    GrowingMap<Device, const LoadedOp*, 16> defaults_;
  };

  // Null before the op's first load.
  Family* family_of(std::string_view name) const { return families_.find(hash_of(name), name); }

  // Loads only what is not loaded yet. `op` has its defaults: in a forked child, whose table starts
  // empty, it becomes the family's.
  const LoadedOp& get(std::string_view name, const Manifest& op, const Choice& choice);

 private:
  static std::size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

  const LoadedOp* find(std::string_view name, const Choice& choice) const;
  std::timed_mutex& turn_for(std::string_view name, const Choice& choice);

  GrowingMap<std::string, Family, 1024> families_;
  std::mutex adding_;
  std::map<std::pair<std::string, Choice>, std::timed_mutex> turns_;
};

}  // namespace opreg
