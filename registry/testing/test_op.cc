// Finds and builds an op's tests, and takes them to each device.

#include <chrono>
#include <optional>

#include "registry/cuda/driver.h"
#include "registry/manifest/read.h"
#include "registry/resolve/resolver.h"
#include "registry/run/host_library.h"
#include "registry/testing/test_run.h"
#include "support/concurrently.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

using Verdict = TestResult::Verdict;

// A device with the op loaded on it, or else the verdict on all its tests.
struct Bench {
  std::optional<Device> device;
  TestResult result;
  std::optional<Op> op;
};

// The tests are host code of their own, with the op's settings and none of its functions.
Manifest tests_of(const Manifest& op) {
  if (op.bundled_files)
    fail(ErrorKind::invalid, "{} has no tests: only its bundle is here", op.name);
  CodeSpec code = op.host ? op.host->code : CodeSpec();
  code.sources.clear();
  if (is_file(path_in(op.folder, "test.cc"))) code.sources.emplace_back("test.cc");
  for (const std::string& path : paths_matching(path_in(op.folder, "tests"), "*.cc")) {
    code.sources.push_back("tests/" + name_of(path));
  }
  if (code.sources.empty()) {
    fail(ErrorKind::invalid,
         "{} has no tests\n  fix     write them in test.cc or tests/*.cc in {}; `opreg new` makes "
         "an example",
         op.name, op.folder);
  }
  return {.folder = op.folder,
          .name = op.name + "-tests",
          .version = op.version,
          .host = HostSpec{code, true},
          .variants = op.variants};
}

std::vector<const opreg_test*> load_tests(const Manifest& tests, const std::string& filter) {
  const Code code = Resolver().for_bundle(Part::host_code(tests), Destination::of(cpu_level()),
                                          Trace::logged(tests.name), [](const Plan&) {});
  void* library = open_host_library(tests.name, code.images.front().bytes);
  const auto* first = static_cast<opreg_test**>(::dlsym(library, "opreg_first_test"));
  std::vector<const opreg_test*> chosen;
  for (const opreg_test* test = first != nullptr ? *first : nullptr; test != nullptr;
       test = test->next) {
    if (std::string_view(test->name).find(filter) != std::string_view::npos) chosen.push_back(test);
  }
  if (!chosen.empty()) return chosen;
  fail(ErrorKind::invalid, "there is no OPREG_TEST{} in {}",
       filter.empty() ? "" : fmt::format(" with \"{}\" in its name", filter),
       join(tests.host.value().code.sources));
}

Bench bench_on(Device device) { return {device, {.device = to_string(device)}}; }

std::vector<Bench> gpu_benches() {
  std::string absence;
  int count = 0;
  try {
    if (const cuda::Driver* driver = cuda::start_driver(&absence)) driver->count_devices(&count);
  } catch (const Error& error) {
    absence = error.what();
  }
  if (count == 0) return {{.result = {"", "cuda", Verdict::skipped, absence}}};
  std::vector<Bench> benches;
  benches.reserve(count);
  for (int index = 0; index < count; ++index) benches.push_back(bench_on(Device::cuda(index)));
  return benches;
}

std::vector<Bench> benches_for(const Manifest& op, const std::vector<Device>& named) {
  std::vector<Bench> benches;
  std::ranges::transform(named, std::back_inserter(benches), bench_on);
  if (!named.empty()) return benches;
  if (op.runs_on_gpu()) benches.push_back(bench_on(Device::checked_emu()));
  if (op.runs_on_cpu()) benches.push_back(bench_on(Device::cpu()));
  if (op.runs_on_gpu()) std::ranges::move(gpu_benches(), std::back_inserter(benches));
  return benches;
}

void load_on(Bench& bench, const TestOptions& options) {
  if (!bench.device) return;
  try {
    bench.op = load_op(options.op, options.settings, bench.device);
  } catch (const Error& error) {
    const bool is_unfit = error.kind() == ErrorKind::unfit;
    if (is_unfit && !options.devices.empty()) throw;
    bench.result.verdict = is_unfit ? Verdict::skipped : Verdict::failed;
    bench.result.reason = error.what();
  }
}

}  // namespace

void check_op_name(std::string_view name) {
  if (!is_op_name(name)) fail(ErrorKind::invalid, "the name \"{}\" {}", name, op_name_rule);
}

std::string to_string(TestResult::Verdict verdict) {
  constexpr std::array names = {"passed", "failed", "skipped"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::vector<TestResult> test_op(const TestOptions& options) {
  const Manifest op = choose_variant(find_op(options.op), options.settings);
  const Manifest sources = tests_of(op);
  std::vector<Bench> benches = benches_for(op, options.devices);
  std::vector<const opreg_test*> tests;
  concurrently(benches.size() + 1, benches.size() + 1, [&](std::size_t index) {
    if (index < benches.size()) return load_on(benches[index], options);
    tests = load_tests(sources, options.filter);
  });

  std::vector<TestResult> results;
  for (const Bench& bench : benches) {
    for (const opreg_test* test : tests) {
      TestResult& result = results.emplace_back(bench.result);
      result.test = test->name;
      if (!bench.op) continue;
      if (options.on_start) options.on_start(results);
      const auto start = std::chrono::steady_clock::now();
      run_test(*test, *bench.op, result);
      result.seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  }
  return results;
}

}  // namespace opreg
