#include "builders/nvrtc/linker.h"

#include <cstring>

#include "builders/nvrtc/options.h"
#include "builders/nvrtc/shared_library.h"
#include "builders/nvrtc/toolkit.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

// nvJitLinkInputType
constexpr int cubin_input = 1;
constexpr int lto_input = 3;

class Link {
 public:
  Link(const std::string& library, int major, const std::vector<std::string>& options)
      : library_(library), major_(major) {
    // Its own cache would start CUDA. Older releases have neither that nor the option.
    std::vector<const char*> words = c_strings(options);
    words.push_back("-no-cache");
    for (const std::size_t count : {words.size(), words.size() - 1}) {
      if (created_) break;
      created_ = call("Create", &handle_, static_cast<unsigned>(count), words.data()) == 0;
    }
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() {
    // nvJitLink 12.4 crashes on destroying what it failed to create.
    if (created_) call("Destroy", &handle_);
  }

  bool run(const BuildRequest& request) const {
    for (std::size_t i = 0; created_ && i < request.objects.size(); ++i) {
      const std::string& object = request.objects[i];
      if (call("AddData", handle_, makes_lto_ir(request) ? lto_input : cubin_input, object.data(),
               object.size(), request.sources[i].c_str()) != 0) {
        return false;
      }
    }
    return created_ && call("Complete", handle_) == 0;
  }

  std::string bytes(const std::string& what) const {
    std::size_t size = 0;
    if (handle_ != nullptr) call("Get" + what + "Size", handle_, &size);
    std::string bytes(size, '\0');
    if (size > 0) call("Get" + what, handle_, bytes.data());
    return bytes;
  }

  std::string text(const std::string& what) const {
    return bytes(what).c_str();  // NOLINT(readability-redundant-string-cstr): up to its NUL
  }

 private:
  // The only names that every release of a major version exports.
  template <class... Arguments>
  int call(const std::string& function, Arguments... arguments) const {
    return library_.call(fmt::format("__nvJitLink{}_{}_0", function, major_), arguments...);
  }

  SharedLibrary library_;
  int major_;
  void* handle_ = nullptr;
  bool created_ = false;
};

}  // namespace

BuildOutput link_objects(const std::string& nvjitlink, int major, int minor,
                         const BuildRequest& request) {
  const Link link(nvjitlink, major, link_options(request));
  if (!link.run(request)) {
    const std::string log(trim(link.text("ErrorLog")));
    const bool blames_sources = log.find("Undefined reference") != std::string::npos ||
                                log.find("ultiple definition") != std::string::npos;
    fail(ErrorKind::failed, "{} cannot link it: {}{}", nvjitlink, log,
         blames_sources ? ""
                        : "\n  fix     nvJitLink must be as new as NVRTC: pip install " +
                              wheel_for("nvjitlink", major, minor));
  }
  return {.images = {{is_virtual(request) ? link.text("LinkedPtx") : link.bytes("LinkedCubin")}},
          .log = link.text("ErrorLog") + link.text("InfoLog")};
}

}  // namespace opreg
