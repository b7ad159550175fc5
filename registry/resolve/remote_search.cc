#include "registry/resolve/remote_search.h"

#include <algorithm>

#include "cache/remote/shelves.h"
#include "registry/extension/target.h"
#include "registry/home.h"
#include "registry/resolve/libraries.h"
#include "registry/resolve/targets.h"
#include "support/messages.h"

namespace opreg {
namespace {

// The first entry nearly always serves, so it is fetched alone.
constexpr std::size_t later_batch = 4;

// The code, or why it does not serve.
std::variant<Fetched, std::string> open(const RemoteObject& object, const Shelved& shelved,
                                        const Part& part, const Destination& destination,
                                        const Store& cache) {
  try {
    Entry entry = entry_in(object, shelved, part.recipe());
    Code code = code_from(entry);
    auto reason = first_change(entry.label.inputs, part.roots());
    if (!reason) reason = other_libraries(code.compiler, code.target, part, cache);
    if (!reason) reason = misfit(code, destination);
    if (reason) return *reason;
    code.outcome = Outcome::fetched;
    return Fetched{std::move(entry), std::move(code)};
  } catch (const Error& error) {
    warn_once("remote entry", fmt::format("ignoring {} in the remote {}: {}", shelved.name,
                                          remote_name(), error.what()));
    return error.what();
  }
}

}  // namespace

std::string shelf_of(const std::string& target) {
  if (const auto host = ExtensionTarget::parse(target)) return host->cpu;
  if (target.starts_with("compute_")) return "ptx";
  return target.substr(0, target.find_last_not_of("af") + 1);
}

std::vector<std::string> shelves_for(const Part& part, const Destination& destination) {
  std::vector<std::string> shelves;
  if (part.is_host()) {
    for (const CpuLevel level : {CpuLevel::v4, CpuLevel::v3, CpuLevel::v2, CpuLevel::v1}) {
      if (destination.is_named ? level == destination.cpu() : level <= destination.cpu()) {
        shelves.push_back(to_string(level));
      }
    }
    return shelves;
  }
  for (const Arch& arch : wanted_targets(part, destination)) {
    std::string shelf = shelf_of(to_string(arch));
    if ((shelves.empty() || is_released(arch)) && std::ranges::count(shelves, shelf) == 0) {
      shelves.push_back(std::move(shelf));
    }
  }
  return shelves;
}

std::optional<Fetched> search_remote(const Part& part, const Destination& destination,
                                     const Store& cache, Lookup& lookup, const Trace& trace) {
  Connection remote(home(), patience_of_loads);
  remote.check_settings();
  std::vector<Shelved> listed = list_shelves(remote, part.key(), shelves_for(part, destination));
  std::erase_if(listed, [&](const Shelved& each) {
    const auto reason = lookup.why_not_target(each.target);
    if (reason) lookup.reject(each.target, *reason);
    return reason.has_value();
  });
  std::ranges::stable_sort(listed, is_better_target, &Shelved::target);

  for (std::size_t next = 0; next < listed.size();) {
    const std::size_t end = std::min(listed.size(), next == 0 ? 1 : next + later_batch);
    std::vector<std::string> names;
    for (std::size_t i = next; i < end; ++i) names.push_back(listed[i].name);
    for (const RemoteObject& object : remote.get_signed(names)) {
      const Shelved& shelved = listed[next++];
      // As when a rule on the server expires old objects.
      if (!object.exists) continue;
      auto opened = open(object, shelved, part, destination, cache);
      if (auto* found = std::get_if<Fetched>(&opened)) {
        trace.note("found", "{}, by {}, in the remote {}", describe_target(found->code.target),
                   found->code.compiler, remote_name());
        return std::move(*found);
      }
      lookup.reject(shelved.target, std::get<std::string>(opened));
    }
  }
  return std::nullopt;
}

}  // namespace opreg
