#include <sys/resource.h>

#include "registry/doctor/checks.h"
#include "support/fail.h"
#include "support/thread_pool.h"

namespace opreg {
namespace {

template <class Resource>
std::string limit_on(Resource resource, rlim_t unit = 1, std::string_view unit_name = "") {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return "unlimited";
  return fmt::format("{}{}", limit.rlim_cur / unit, unit_name);
}

}  // namespace

Finding doctor::problem_from(std::string topic, const std::string& error, std::string fix) {
  constexpr std::string_view mark = "\n  fix     ";
  const auto at = error.find(mark);
  if (at != std::string::npos) fix = error.substr(at + mark.size());
  return {Finding::Level::problem, std::move(topic), error.substr(0, at), std::move(fix)};
}

Diagnosis diagnose() {
  constexpr rlim_t mebibyte = 1 << 20;
  Diagnosis diagnosis{.machine = probe_machine(),
                      .toolkits = find_toolkits(),
                      .limits = {{"cores", std::to_string(usable_cores())},
                                 {"open files", limit_on(RLIMIT_NOFILE)},
                                 {"processes", limit_on(RLIMIT_NPROC)},
                                 {"address space", limit_on(RLIMIT_AS, mebibyte, " MiB")},
                                 {"stack", limit_on(RLIMIT_STACK, mebibyte, " MiB")}}};
  for (const auto check :
       {doctor::check_settings, doctor::check_driver, doctor::check_toolkits,
        doctor::check_releases, doctor::check_cache, doctor::check_remote, doctor::check_kernel}) {
    try {
      check(diagnosis);
    } catch (const Error& error) {
      diagnosis.findings.push_back(doctor::problem_from("doctor", error.what(), "mend that first"));
    }
  }
  return diagnosis;
}

}  // namespace opreg
