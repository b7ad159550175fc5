#pragma once

#include <opreg/arch.h>
#include <opreg/error.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

// What GPU code is in any binary, and whether it would run. docs/compatibility.md has the limits.
namespace opreg {

// The images of one file that are alike.
struct ImageGroup {
  Arch arch;
  std::optional<Version> ptx_isa;
  std::size_t count = 0;
};

// How one file fares on one GPU.
struct Verdict {
  Gpu gpu;
  bool runs = false;
  bool partial = false;             // it runs, but some of its fatbins do not
  std::size_t fitting_fatbins = 0;  // those with an image that fits
  std::vector<Arch> chosen;         // the best such image of each; sorted, with no repeats
  std::string reason;               // empty where all of its code runs
};

struct InspectedFile {
  std::string path;  // inside an archive: the archive's path, a slash and the member's name
  std::vector<ImageGroup> images;
  std::size_t fatbins = 0;        // a lone cubin or PTX text counts as one
  std::vector<Version> toolkits;  // of the images that were unpacked, which need not be all
  std::vector<Verdict> verdicts;  // one for each GPU
  std::string error;              // why it could not be read; then only the path is set
};

// Reads a cubin, PTX, fatbin, object file, static or shared library or executable, known by its
// content. For a wheel or a folder it returns each file within that holds GPU code or is damaged,
// or else the wheel or folder itself, with no images. Throws only where nothing is at the path.
OPREG_API std::vector<InspectedFile> inspect(const std::string& path, std::span<const Gpu> gpus);

}  // namespace opreg
