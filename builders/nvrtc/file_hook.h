#pragma once

#include "builders/file_log.h"

namespace opreg {

// NVRTC has no way to list the files that it read, and none at all for those it looked for in vain.
// But every release opens them with fopen, so the worker defines its own. While a hook lives, that
// serves files from the log.
class FileHook {
 public:
  explicit FileHook(FileLog& log);
  FileHook(const FileHook&) = delete;
  FileHook& operator=(const FileHook&) = delete;
  ~FileHook();
};

}  // namespace opreg
