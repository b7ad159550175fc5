#include "builders/ninja/schedule.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "builders/host/programs.h"
#include "builders/ninja/commands.h"
#include "builders/ninja/shared_header.h"
#include "support/fail.h"
#include "support/processes.h"
#include "support/text.h"

namespace opreg {
namespace {

// A compile with torch's headers takes this many times the memory of one by NVRTC.
constexpr int weight_of_job = 3;

constexpr std::string_view status_mark = "done ";

std::size_t job_count(std::size_t most) {
  const std::string text(trim(environment("MAX_JOBS")));
  std::size_t asked = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, asked).ptr != end) {
    fail(ErrorKind::invalid, "MAX_JOBS must be a whole number, not \"{}\"", text);
  }
  if (asked > 0) return asked;
  const auto memory = free_memory();
  return memory ? default_jobs(static_cast<int>(most), *memory / weight_of_job) : most;
}

// On torch's headers GCC spends a sixth of its time collecting garbage, to save a fifth of its
// memory. Where each job has its full share, it is told to wait.
void spare_garbage_collection(std::vector<Step>& steps, const Toolchain& tools, std::size_t jobs) {
  const auto running = static_cast<std::int64_t>(std::min(jobs, steps.size()));
  if (free_memory().value_or(0) < running * weight_of_job * memory_per_job || !is_gcc(tools))
    return;
  const std::string option = "--param=ggc-min-heapsize=2097152";  // in KiB
  for (Step& step : steps) {
    if (step.command.front() != tools.nvcc) step.hints = {option};
  }
}

// It holds only names of opreg's making.
std::string ninja_file(const std::vector<Step>& steps, int lifeline) {
  std::string text =
      fmt::format("rule step\n  command = exec {} --step $out {}\n  description = $out\n",
                  step_program, lifeline);
  for (const Step& step : steps) text += fmt::format("build {}: step\n", step.output);
  return text;
}

void run_ninja(const std::vector<Step>& steps, const Toolchain& tools, std::size_t jobs,
               int lifeline) {
  for (const Step& step : steps) {
    std::remove(step.output.c_str());
    hand_over(step);
  }
  publish_file("build.ninja", ninja_file(steps, lifeline));
  ::setenv("NINJA_STATUS", std::string(status_mark).c_str(), 1);
  std::size_t finished = 0;
  const auto tell = [&](std::string_view line) {
    if (!line.starts_with(status_mark)) return;
    const auto step = std::ranges::find(steps, line.substr(status_mark.size()), &Step::output);
    if (step == steps.end()) return;
    tell_progress(fmt::format("[{}/{}] {}{}", ++finished, steps.size(), step->title,
                              step->header.empty() ? "" : ", with a precompiled header"));
  };
  try {
    run({tools.ninja, "-j", std::to_string(jobs)}, tell);
  } catch (const Error&) {
    std::vector<std::string> errors;
    for (const Step& step : steps) {
      const auto result = result_of(step);
      if (result && !result->error.empty()) errors.push_back(result->error);
    }
    if (errors.empty()) throw;
    fail(ErrorKind::failed, "{}", join(errors, "\n"));
  }
}

}  // namespace

BuildOutput make_objects(const std::vector<Step>& steps, const Toolchain& tools,
                         std::size_t most_jobs, int lifeline) {
  const std::size_t jobs = job_count(most_jobs);
  std::vector<Step> missing = steps;
  std::erase_if(missing, [](const Step& step) { return restore(step).has_value(); });
  if (!missing.empty()) {
    const auto sources = [](const auto& all) -> std::size_t {
      return std::ranges::count(all, false, &Step::is_brief);
    };
    tell_progress(fmt::format("compiling {} of {} sources, {} at a time", sources(missing),
                              sources(steps), jobs));
    // Two of a machine's cores are often one core's threads, which slow each other.
    const bool has_idle_core = 2 * (sources(missing) + 1) <= jobs;
    using enum Background::Start;
    const auto headers = share_headers(missing, tools, has_idle_core ? at_once : when_let_go);
    spare_garbage_collection(missing, tools, jobs);
    run_ninja(missing, tools, jobs, lifeline);
  }
  BuildOutput output;
  for (const Step& step : steps) {
    const StepResult result = result_of(step).value_or(StepResult());
    std::ranges::copy(result.inputs, std::back_inserter(output.inputs));
    output.log += result.log;
  }
  return output;
}

}  // namespace opreg
