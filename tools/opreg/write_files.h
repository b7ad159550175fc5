#pragma once

#include <fmt/format.h>
#include <opreg/artifacts.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// Writes the files into the folder, and lists them.
inline Output write_files(const std::filesystem::path& folder, const std::vector<Artifact>& files) {
  std::filesystem::create_directories(folder);
  Output output{{{"files", Json::array()}}};
  for (const auto& [name, bytes] : files) {
    const std::string path = (folder / name).lexically_normal();
    std::ofstream file(path, std::ios::binary);
    if (!(file << bytes).flush()) {
      throw Error(ErrorKind::failed,
                  fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
    }
    output.json["files"].push_back(path);
    output.text += path + '\n';
  }
  return output;
}

}  // namespace opreg::cli
