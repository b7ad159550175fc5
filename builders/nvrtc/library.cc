#include "builders/nvrtc/library.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <link.h>

#include <cstring>
#include <span>
#include <utility>

#include "support/digest.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {
namespace {

void* open_library(const std::string& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) fail(ErrorKind::unfit, "{}", ::dlerror());
  return handle;
}

std::string build_id_among(std::span<const unsigned char> notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (std::size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    Elf64_Nhdr note;
    std::memcpy(&note, &notes[at], sizeof note);
    at += sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) {
      return fmt::format("{:02x}", fmt::join(notes.subspan(at, note.n_descsz), ""));
    }
    at += padded(note.n_descsz);
  }
  return {};
}

}  // namespace

template <class... Arguments>
int Nvrtc::call(const char* function, Arguments... arguments) const {
  void* address = ::dlsym(handle_, function);
  if (address == nullptr) fail(ErrorKind::unfit, "{} has no {}", path_, function);
  return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

Nvrtc::Nvrtc(const std::string& path) : path_(path), handle_(open_library(path)) {
  call("nvrtcVersion", &major_, &minor_);
}

bool Nvrtc::is_at_least(int major, int minor) const {
  return std::pair(major_, minor_) >= std::pair(major, minor);
}

std::vector<int> Nvrtc::archs() const {
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> archs(count);
  call("nvrtcGetSupportedArchs", archs.data());
  return archs;
}

std::string Nvrtc::build_id() const {
  struct Search {
    link_map* library = nullptr;
    std::string found;
  } search;
  ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&search.library));
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* state) {
        auto& [library, found] = *static_cast<Search*>(state);
        if (object->dlpi_addr != library->l_addr) return 0;
        for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_NOTE) continue;
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          const auto* notes = reinterpret_cast<unsigned char*>(object->dlpi_addr + segment.p_vaddr);
          found += build_id_among({notes, segment.p_memsz});
        }
        return 1;
      },
      &search);
  // The wheels of 12.0 and 12.4 were patched after linking, which left their note segment blank.
  return search.found.empty() ? Digest::of(read_file(path_).value_or("")).hex() : search.found;
}

std::string Nvrtc::builtins_path() const {
  return fmt::format("{}/libnvrtc-builtins.so.{}.{}", parent_of(real_path(path_)), major_, minor_);
}

void Nvrtc::open_builtins() const { open_library(builtins_path()); }

// NVRTC hands out each result through a pair of functions, nvrtcGetXSize and nvrtcGetX.
std::string Nvrtc::fetch(void* program, const std::string& what) const {
  std::size_t size = 0;
  call(("nvrtcGet" + what + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  if (size > 0) call(("nvrtcGet" + what).c_str(), program, bytes.data());
  if (what != "CUBIN") bytes.resize(std::strlen(bytes.c_str()));
  return bytes;
}

Nvrtc::Compiled Nvrtc::compile(const std::string& name, const std::string& source,
                               const std::vector<std::string>& options,
                               const std::vector<std::string>& name_expressions) const {
  void* program = nullptr;
  if (call("nvrtcCreateProgram", &program, source.c_str(), name.c_str(), 0, nullptr, nullptr) !=
      0) {
    fail(ErrorKind::failed, "NVRTC cannot start on {}", name);
  }
  for (const std::string& each : name_expressions) {
    call("nvrtcAddNameExpression", program, each.c_str());
  }
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  const int code =
      call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data());

  Compiled compiled{.succeeded = code == 0, .log = fetch(program, "ProgramLog")};
  if (compiled.succeeded) {
    compiled.cubin = fetch(program, "CUBIN");
    compiled.ptx = fetch(program, "PTX");
    for (const std::string& each : name_expressions) {
      const char* lowered = "";
      call("nvrtcGetLoweredName", program, each.c_str(), &lowered);
      compiled.lowered_names[each] = lowered;
    }
  } else if (compiled.log.empty()) {
    compiled.log = fmt::format("NVRTC gave error {} for {}", code, name);
  }
  call("nvrtcDestroyProgram", &program);
  return compiled;
}

}  // namespace opreg
