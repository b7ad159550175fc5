#pragma once

#include <opreg/manifest.h>

#include <string>
#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// The options that pick one variant of one op.
class OpChoice {
 public:
  Option name_option() {
    return {"", "OP", "An op by name, or by the path of its folder", &name_, true};
  }
  Option set_option() {
    return {"--set", "NAME=VALUE", "The variant, such as tile=64; may be repeated", &assigned_};
  }

  const std::string& name() const { return name_; }
  Manifest manifest() { return choose_variant(find_op(name_), settings()); }

  std::vector<Setting> settings() {
    set_ = parse_variant_set(assigned_);
    std::vector<Setting> settings;
    for (const auto& [parameter, values] : set_) {
      for (const std::string& value : values) settings.emplace_back(parameter, value);
    }
    return settings;
  }

 private:
  std::string name_;
  std::vector<std::string> assigned_;
  VariantSet set_;  // holds the text that settings borrow
};

}  // namespace opreg::cli
