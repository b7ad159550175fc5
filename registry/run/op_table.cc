#include "registry/run/op_table.h"

#include "support/waiting.h"

namespace opreg {

const LoadedOp* OpTable::find(std::string_view name, const Choice& choice) const {
  const Family* family = family_of(name);
  return family != nullptr ? family->find(choice) : nullptr;
}

std::timed_mutex& OpTable::turn_for(std::string_view name, const Choice& choice) {
  const std::scoped_lock lock(adding_);
  return turns_[{std::string(name), choice}];
}

const LoadedOp& OpTable::get(std::string_view name, const Manifest& op, const Choice& choice) {
  if (const LoadedOp* loaded = find(name, choice)) return *loaded;

  // Threads that want the same thing wait for one load; others go ahead.
  std::unique_lock turn(turn_for(name, choice), std::defer_lock);
  // By the system clock, as ThreadSanitizer does not see a lock taken by the steady one.
  while (!turn.try_lock_until(std::chrono::system_clock::now() + interruption_period)) {
    stop_if_interrupted();
  }
  if (const LoadedOp* loaded = find(name, choice)) return *loaded;
  auto loaded =
      load_afresh(std::make_shared<const Manifest>(with_values(op, choice.values)), choice.device);
  loaded->loaded_as = name;

  const std::scoped_lock lock(adding_);
  Family* family = family_of(name);
  if (family == nullptr) family = &families_.add(hash_of(name), std::string(name), op);
  loaded->with_defaults = &family->manifest();
  return family->add(choice, loaded.release());
}

}  // namespace opreg
