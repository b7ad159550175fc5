#include <fmt/format.h>
#include <opreg/remote.h>

#include "tools/opreg/build.h"

namespace opreg::cli {
namespace {

class Keygen : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"", "FILE", "Where to write the signing key; it must not exist", &file_, true}};
  }

  // The text is a shell assignment.
  Output run() override {
    const std::string key = make_signing_key(file_);
    return {{{"file", file_}, {"public_key", key}}, fmt::format("OPREG_REMOTE_TRUST={}\n", key)};
  }

 private:
  std::string file_;
};

class PushOps : public Subcommand {
 public:
  std::vector<Option> options() override { return choice_.options(/*is_for_others=*/true); }

  Output run() override {
    Push push;
    Output output = choice_.run([&](const BuildOptions& options) {
      push = push_ops(options);
      return push.results;
    });
    output.json["remote"] = push.remote;
    output.json["signer"] = push.signer;
    output.json["pushed"] = Json::array();
    for (const PushedEntry& entry : push.entries) {
      output.json["pushed"].push_back({{"op", entry.op},
                                       {"variant", entry.variant},
                                       {"target", entry.target},
                                       {"object", entry.object}});
    }
    output.text +=
        fmt::format("pushed {} {} to {}, signed by {}\n", push.entries.size(),
                    push.entries.size() == 1 ? "entry" : "entries", push.remote, push.signer);
    return output;
  }

 private:
  BuildChoice choice_;
};

}  // namespace

SubcommandEntry remote_command() {
  return {"remote",
          "Fill the remote cache that OPREG_REMOTE names",
          nullptr,
          {{"keygen", "Make a signing key, and print the public key that nodes must trust",
            std::make_unique<Keygen>()},
           {"push", "Build ops, sign them with OPREG_REMOTE_KEY and upload them",
            std::make_unique<PushOps>()}}};
}

}  // namespace opreg::cli
