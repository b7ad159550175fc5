// Uses the library as its arguments say, one step each, and prints one line for each step. Many
// tests share it, because each program takes seconds to compile.
#include <dlfcn.h>
#include <opreg/build.h>
#include <opreg/opreg.h>
#include <opreg/report.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <thread>

namespace {

using Words = std::vector<std::string>;

std::optional<opreg::Device> device_at(const Words& words, std::size_t at) {
  return at < words.size() ? std::optional(opreg::Device::parse(words[at])) : std::nullopt;
}

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  void* function = ::dlsym(::dlopen("libcuda.so.1", RTLD_LAZY), name);
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

// As cudaSetDevice does.
void make_current(int device) {
  void* context = nullptr;
  call_driver("cuInit", 0);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuCtxSetCurrent", context);
}

std::string current_device() {
  int device = 0;
  return call_driver("cuCtxGetDevice", &device) == 0 ? std::to_string(device) : "none";
}

// Only the child returns.
void go_on_in_a_child() {
  const pid_t child = ::fork();
  if (child == 0) return;
  int status = 0;
  ::waitpid(child, &status, 0);
  ::_exit(status == 0 ? 0 : 1);
}

void launch(const opreg::Kernel& axpy) {
  float* nowhere = nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  axpy.launch({.grid = 3, .block = 32, .stream = reinterpret_cast<void*>(64)}, nowhere, nowhere, 2,
              7L);
}

void step_adam(const opreg::Op& adam) {
  const auto zeros = [&] { return opreg::Buffer(opreg::DType::float32, {5}, adam.device()); };
  const std::array buffers = {zeros(), zeros(), zeros(), zeros()};
  adam.function("step")(buffers[0], buffers[1], buffers[2], buffers[3], 1);
}

std::string run(const Words& words);

// Runs "load axpy 0 , load axpy 1" on two new threads.
std::string on_threads(const Words& words) {
  std::vector<Words> steps(1);
  for (const std::string& word : words) {
    if (word == ",") {
      steps.emplace_back();
    } else {
      steps.back().push_back(word);
    }
  }
  Words answers(steps.size());
  std::vector<std::jthread> threads;
  threads.reserve(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    threads.emplace_back([&, i] { answers[i] = run(steps[i]); });
  }
  threads.clear();
  std::string line;
  for (const std::string& answer : answers) line += (line.empty() ? "" : " , ") + answer;
  return line;
}

std::string attempt(const Words& words) {
  static std::optional<opreg::Kernel> kept;
  const std::string& verb = words.at(0);
  if (verb == "load") {
    const opreg::Op op = opreg::load_op(words.at(1), device_at(words, 2));
    return to_string(op.device()) + ' ' + op.target() + ' ' + to_string(op.outcome());
  }
  if (verb == "source") {
    opreg::SourceOp op{
        .name = "made", .kernels = {"k"}, .archs = ">=sm_75", .defines = {words.at(1)}};
    for (const std::string& word : std::span(words).subspan(2)) op.source += word + ' ';
    const opreg::Op loaded = opreg::load_source(op);
    return loaded.target() + ' ' + to_string(loaded.outcome());
  }
  if (verb == "threads") return on_threads({words.begin() + 1, words.end()});
  if (verb == "current") return current_device();

  if (verb == "launch") {
    launch(opreg::load_op(words.at(1), device_at(words, 2)).kernel("axpy"));
  } else if (verb == "keep") {
    kept = opreg::load_op(words.at(1), device_at(words, 2)).kernel("axpy");
  } else if (verb == "launch-kept" && kept) {
    launch(*kept);
  } else if (verb == "kernel") {
    opreg::load_op(words.at(1)).kernel(words.at(2));
  } else if (verb == "adam") {
    step_adam(opreg::load_op("fused_adam", device_at(words, 1)));
  } else if (verb == "list") {
    for (const std::string& name : opreg::list_ops()) opreg::find_op(name);
  } else if (verb == "report") {
    opreg::make_report();
  } else if (verb == "build") {
    opreg::build_ops({.ops = {words.at(1)}});
  } else if (verb == "use") {
    make_current(std::stoi(words.at(1)));
  } else if (verb == "set") {
    ::setenv(words.at(1).c_str(), words.at(2).c_str(), 1);
  } else if (verb == "move") {
    std::rename(words.at(1).c_str(), words.at(2).c_str());
  } else if (verb == "fork") {
    go_on_in_a_child();
  } else if (verb == "ignore-children") {
    std::signal(SIGCHLD, SIG_IGN);
  } else {
    std::abort();
  }
  return "ok";
}

std::string run(const Words& words) {
  try {
    return attempt(words);
  } catch (const opreg::Error& error) {
    return "error " + std::to_string(static_cast<int>(error.kind())) + ": " + error.what();
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (const char* step : std::span(argv, argc).subspan(1)) {
    std::istringstream text(step);
    std::string line = run({std::istream_iterator<std::string>(text), {}});
    std::ranges::replace(line, '\n', ' ');
    std::puts(line.c_str());
    std::fflush(stdout);
  }
}
