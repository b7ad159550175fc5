#include "cache/remote/outage.h"
#include "cache/remote/shelves.h"
#include "registry/doctor/checks.h"
#include "registry/home.h"
#include "support/fail.h"

namespace opreg::doctor {
namespace {

using Level = Finding::Level;

Finding try_remote(const std::string& name) {
  Connection remote(home(), patience_of_loads);
  remote.check_settings();
  const RemoteObject mark = remote.get_signed({last_push_name}).front();
  forget_outage(Store::cache());
  if (!mark.exists) {
    return {Level::warning, "remote", name + " answers, but shows no sign of a push",
            "check the path and the right to read it, or run opreg remote push"};
  }
  if (!mark.refusal.empty()) {
    return {Level::warning, "remote",
            fmt::format("the last push to {} would be ignored: {}", name, mark.refusal),
            "if that key is one of yours, add it to OPREG_REMOTE_TRUST"};
  }
  return {Level::ok, "remote", name + " answers, and a trusted key made the last push"};
}

}  // namespace

void check_remote(Diagnosis& diagnosis) {
  const std::string name = remote_name();
  if (name.empty()) return;
  diagnosis.settings.emplace_back("OPREG_REMOTE", name);
  try {
    diagnosis.findings.push_back(try_remote(name));
  } catch (const Error& error) {
    diagnosis.findings.push_back(
        problem_from("remote", fmt::format("{} cannot be used: {}", name, error.what()),
                     "mend that, or unset OPREG_REMOTE"));
  }
}

}  // namespace opreg::doctor
