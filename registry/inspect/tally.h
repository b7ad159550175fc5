#pragma once

#include <opreg/inspect.h>

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "registry/image/image.h"

namespace opreg {

// One GPU's verdict on a file, built up as the file's images go by.
class Tally {
 public:
  explicit Tally(const Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  bool is_refusal() const { return fatbins_ > 0 && fitting_ == 0; }

  // Whether an image that is as its label says would be this fatbin's best so far.
  bool would_choose(const ImageFacts& label) const;
  void add_image(const ImageFacts& image);
  void end_fatbin();

  // A library may keep further fatbins among its data, and load them itself.
  void add_embedded(const Tally& embedded);

  // Code with no kernels is never launched, so it need not fit.
  Verdict verdict(bool has_kernels) const;

 private:
  using Reasons = std::map<Arch, std::string>;

  std::string reasons() const;

  Gpu gpu_;
  std::size_t fatbins_ = 0;
  std::size_t fitting_ = 0;
  std::size_t embedded_fitting_ = 0;
  std::set<Arch> chosen_;
  Reasons refused_;  // in fatbins of which nothing fits

  std::optional<Arch> best_in_fatbin_;
  Reasons refused_in_fatbin_;
};

}  // namespace opreg
