#include "registry/extension/replace.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "registry/extension/linked_libraries.h"
#include "registry/image/elf_tables.h"
#include "registry/run/host_library.h"
#include "support/demangle.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {
namespace {

// What a TORCH_LIBRARY block, or one of its kin, leaves: a static variable that starts with a
// torch::Library.
struct Registration {
  std::string name;  // less the number that sets it apart
  std::uintptr_t offset = 0;
};

constexpr std::string_view name_middle = "_static_init_";

std::vector<Registration> registrations_in(std::string_view library) {
  std::vector<Registration> found;
  for (const auto& symbol : rows_of<Elf64_Sym>(ElfView(library), ".symtab")) {
    const std::string_view mangled = symbol.text_at(symbol.value.st_name);
    if (ELF64_ST_TYPE(symbol.value.st_info) != STT_OBJECT ||
        mangled.find(name_middle) == std::string_view::npos) {
      continue;
    }
    std::string name = demangle(std::string(mangled)).value_or("");
    name.erase(0, name.rfind(':') + 1);
    if (!name.starts_with("TORCH_LIBRARY")) continue;
    if (!name.starts_with("TORCH_LIBRARY_static")) name.erase(name.rfind('_'));
    found.push_back({std::move(name), symbol.value.st_value});
  }
  return found;
}

template <class Pointer>
Pointer at_address(std::uintptr_t address) {
  return reinterpret_cast<Pointer>(address);  // NOLINT(performance-no-int-to-ptr)
}

void give_up_operators(const OpenLibrary& library, const std::vector<Registration>& coming,
                       const OnReplace& on_replace) {
  const auto bytes = coming.empty()
                         ? std::nullopt
                         : read_file(fmt::format("/proc/self/fd/{}", library.file.get()));
  const auto held = bytes ? registrations_in(*bytes) : std::vector<Registration>();
  if (std::ranges::find_first_of(held, coming, {}, &Registration::name, &Registration::name) ==
      held.end()) {
    return;
  }
  void* reset = ::dlsym(library.handle, "_ZN5torch7Library5resetEv");
  if (reset == nullptr) return;

  std::set<std::string> spaces;
  for (const auto& [name, offset] : held) {
    if (name.starts_with("TORCH_LIBRARY_IMPL")) continue;
    spaces.insert(name.substr(name.find(name_middle) + name_middle.size()));
  }
  if (on_replace) on_replace({spaces.begin(), spaces.end()});
  for (const Registration& each : held) {
    reinterpret_cast<void (*)(void*)>(reset)(at_address<void*>(library.base + each.offset));
  }
}

struct Prepared {
  std::string bytes;
  std::uintptr_t initialisers = 0;
  std::size_t count = 0;
};

Prepared prepare(const std::string& library) {
  Prepared prepared{library};
  const auto put = [&](const auto& row) {
    std::memcpy(&prepared.bytes[row.offset], &row.value, sizeof row.value);
  };
  const ElfView elf(library);
  // GCC makes the variables of inline functions and templates one for the whole process, so the new
  // code would see the old values.
  for (auto symbol : rows_of<Elf64_Sym>(elf, ".dynsym")) {
    if (ELF64_ST_BIND(symbol.value.st_info) != STB_GNU_UNIQUE) continue;
    symbol.value.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.value.st_info));
    put(symbol);
  }
  for (auto entry : rows_of<Elf64_Dyn>(elf, ".dynamic")) {
    if (entry.value.d_tag == DT_INIT_ARRAY) prepared.initialisers = entry.value.d_un.d_ptr;
    if (entry.value.d_tag != DT_INIT_ARRAYSZ) continue;
    prepared.count = std::exchange(entry.value.d_un.d_val, 0) / sizeof(void*);
    put(entry);
  }
  return prepared;
}

}  // namespace

OpenLibrary OpenLibrary::of(void* handle) {
  link_map* map = nullptr;
  if (::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    fail(ErrorKind::failed, "{}", ::dlerror());
  }
  return {map->l_name, handle, map->l_addr, Descriptor(::open(map->l_name, O_RDONLY | O_CLOEXEC))};
}

OpenLibrary open_in_place_of(std::span<const OpenLibrary> earlier, const BuiltExtension& built,
                             const OnReplace& on_replace) {
  const std::string& name = built.op.name;
  Prepared prepared = prepare(built.bytes);
  // An edit that is undone must not bring back the library that was opened for it before.
  prepared.bytes += std::to_string(earlier.size());
  OpenLibrary library = OpenLibrary::of(open_with_libraries(
      built.op, built.bytes, [&] { return open_extension_library(name, prepared.bytes); }));

  const std::vector<Registration> coming = registrations_in(built.bytes);
  for (const OpenLibrary& each : earlier) give_up_operators(each, coming, on_replace);
  using Initialiser = void (*)(int, char**, char**);
  try {
    const auto* first = at_address<const Initialiser*>(library.base + prepared.initialisers);
    for (const Initialiser run : std::span(first, prepared.count)) run(0, environ, environ);
  } catch (const std::exception& error) {
    const std::string_view what = error.what();
    fail(ErrorKind::failed,
         "{} is built, but cannot take the place of its earlier version: {}\n"
         "  fix     restart the process",
         name, what.substr(0, what.find("\nException raised from")));
  }
  return library;
}

}  // namespace opreg
