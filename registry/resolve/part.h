#pragma once

#include <opreg/manifest.h>

#include <string>
#include <vector>

#include "builders/builder.h"
#include "cache/entry.h"

namespace opreg {

// An op's device code or its host code. They are keyed apart, so that a new GPU needs only NVRTC.
class Part {
 public:
  // In a recipe, this and a source's path name that source's digest.
  static constexpr std::string_view source_fact = "source ";

  static Part device_code(const Manifest& op);
  static Part host_code(const Manifest& op);

  const Manifest& op() const { return *op_; }
  const CudaSpec& cuda() const { return op_->cuda.value(); }
  bool is_host() const { return is_host_; }
  bool is_prebuilt() const { return !is_host_ && !cuda().images.empty(); }
  const char* name() const { return is_host_ ? "host" : "cuda"; }
  const Recipe& recipe() const { return recipe_; }
  const Digest& key() const { return key_; }
  const std::vector<std::string>& roots() const { return roots_; }

  BuildRequest request(const std::string& target) const;
  Label label(const std::string& target, const Builder& builder, std::vector<Input> inputs) const;

 private:
  Part(const Manifest& op, bool is_host, Recipe extras);
  const CodeSpec& code() const { return is_host_ ? op_->host.value().code : cuda().code; }

  const Manifest* op_;
  bool is_host_;
  std::vector<std::string> roots_;
  Recipe recipe_;
  Digest key_;
};

}  // namespace opreg
