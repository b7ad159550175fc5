// The whole path, tried with a kernel that is never taken from the cache.

#include <opreg/opreg.h>

#include <array>
#include <chrono>
#include <set>

#include "registry/doctor/checks.h"
#include "registry/manifest/source_op.h"
#include "registry/resolve/resolver.h"
#include "support/fail.h"
#include "support/settings.h"

namespace opreg::doctor {
namespace {

using Level = Finding::Level;

constexpr int threads = 32;

// Every NVRTC that opreg takes knows it.
constexpr Arch common_arch = {.capability = {8, 0}};

SourceOp trial_op() {
  return {
      .name = "doctor",
      .source = "__global__ void square(int* y) { y[threadIdx.x] = threadIdx.x * threadIdx.x; }",
      .kernels = {"square"}};
}

Finding try_compile(const Destination& destination) {
  const Manifest op = manifest_of(trial_op());
  try {
    const auto start = std::chrono::steady_clock::now();
    const Code code = Resolver().uncached(Part::device_code(op), destination);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return {Level::ok, "compile",
            fmt::format("{} in {:.2f} s, by {}", describe_target(code.target), taken.count(),
                        code.compiler)};
  } catch (const Error& error) {
    return problem_from("compile", error.what(),
                        "reinstall that NVRTC, or name another in OPREG_NVRTC");
  }
}

Finding try_run(const GpuDevice& gpu) {
  if (!switch_setting("OPREG_JIT", true)) {
    return {Level::warning, "run", "not tried, as OPREG_JIT is off",
            "run OPREG_JIT=on opreg doctor"};
  }
  try {
    const Device device = Device::cuda(gpu.index);
    const Buffer y(DType::int32, {threads}, device);
    load_source(trial_op(), device).kernel("square").launch({.grid = 1, .block = threads}, y);
    std::array<int, threads> squares{};
    y.download(std::as_writable_bytes(std::span(squares)));
    for (int i = 0; i < threads; ++i) {
      if (squares.at(i) == i * i) continue;
      fail(ErrorKind::failed, "a kernel on {} gave {} for {} squared", to_string(gpu),
           squares.at(i), i);
    }
    return {Level::ok, "run", "a kernel gave the right answer on " + to_string(gpu)};
  } catch (const Error& error) {
    return problem_from("run", error.what(), "look for Xid errors in dmesg, and at nvidia-smi -q");
  }
}

}  // namespace

void check_kernel(Diagnosis& diagnosis) {
  auto& findings = diagnosis.findings;
  if (diagnosis.machine.gpus.empty()) {
    findings.push_back(try_compile(Destination::named(common_arch)));
    // A machine with no GPU can do without NVRTC.
    if (diagnosis.toolkits.empty()) findings.back().level = Level::warning;
  }
  // One GPU of each kind: a context takes memory from any job that is running there.
  std::set<Gpu> tried;
  for (const GpuDevice& device : diagnosis.machine.gpus) {
    if (!tried.insert(device.gpu).second) continue;
    findings.push_back(try_compile(Destination::of(device)));
    if (findings.back().level == Level::ok) findings.push_back(try_run(device));
  }
}

}  // namespace opreg::doctor
