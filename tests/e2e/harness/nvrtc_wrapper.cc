// A libnvrtc that passes everything to a real one, but logs its compiles and waits when told to.
// toolkits.py has the other side.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#ifndef WRAPPER_FOLDER
#define WRAPPER_FOLDER "."
#define WRAPPER_MAJOR 13
#define WRAPPER_MINOR 0
#endif

namespace {

void log_event(const char* event) {
  const int file = ::open(WRAPPER_FOLDER "/log", O_WRONLY | O_APPEND | O_CREAT, 0600);
  ::dprintf(file, "%s %d\n", event, ::getpid());
  ::close(file);
}

// It sleeps as a hung compiler does, or keeps a core busy as a slow one does.
void wait_while(const char* file) {
  while (::access(file, F_OK) == 0) {
    if (::access(WRAPPER_FOLDER "/busy", F_OK) != 0) ::usleep(10'000);
  }
}

template <class... Arguments>
int call_real(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int nvrtcCompileProgram(void* program, int count, const char** options) {
  log_event("start");
  wait_while(WRAPPER_FOLDER "/hold-start");
  const int code = call_real("nvrtcCompileProgram", program, count, options);
  log_event("end");
  wait_while(WRAPPER_FOLDER "/hold-end");
  return code;
}

extern "C" int nvrtcVersion(int* major, int* minor) {
  log_event("load");
  *major = WRAPPER_MAJOR;
  *minor = WRAPPER_MINOR;
  return 0;
}
// NOLINTEND(readability-identifier-naming)
