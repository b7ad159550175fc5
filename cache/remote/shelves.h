#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/entry.h"
#include "cache/remote/connection.h"

// A remote's layout, format 1. A shelf is a name that its caller derives from a target.
//
//   v1/KEY/SHELF/list        "opreg-l1", then a line "TARGET.ID" for each entry, the newest first
//   v1/KEY/SHELF/TARGET.ID   an entry, signed. ID is a digest of its compiler, inputs and signer.
//   v1/last-push             nothing, signed: it lets a node test its access and its trust
//
// A reader knows neither the compiler nor the headers of what was pushed, hence the list. It needs
// no signature, as it only says where to look.
namespace opreg {

inline constexpr const char* last_push_name = "v1/last-push";

struct Shelved {
  std::string name;  // of its object
  std::string target;
};

// Reads the shelves' lists, all at once.
std::vector<Shelved> list_shelves(Connection& remote, const Digest& key,
                                  std::span<const std::string> shelves);

// Throws where the object was refused, or is not the entry that its name promises.
Entry entry_in(const RemoteObject& object, const Shelved& shelved, const Recipe& recipe);

// Returns the object's name.
std::string shelve(Connection& remote, const Entry& entry, std::string_view shelf);

}  // namespace opreg
