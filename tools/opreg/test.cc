#include <fmt/format.h>
#include <opreg/testing.h>

#include <algorithm>
#include <filesystem>

#include "tools/opreg/command.h"
#include "tools/opreg/op_choice.h"
#include "tools/opreg/terminal.h"
#include "tools/opreg/test_process.h"

namespace opreg::cli {
namespace {

using Verdict = TestResult::Verdict;

// After `opreg new NAME`, NAME is what people type.
std::string op_meant_by(const std::string& name) {
  const bool is_here = !is_op_path(name) && std::filesystem::exists(name + "/op.toml") &&
                       std::ranges::count(list_ops(), name) == 0;
  return is_here ? "./" + name : name;
}

// A reason that holds for several tests in a row is given once, after them.
std::string lines_for(const std::vector<TestResult>& results) {
  constexpr std::array colours = {Colour::green, Colour::red, Colour::yellow};
  std::string text;
  for (auto result = results.begin(); result != results.end(); ++result) {
    const std::string word = fmt::format("{:<7}", to_string(result->verdict));
    text += fmt::format("{}  {:<11}  {}\n",
                        painted(word, colours.at(static_cast<std::size_t>(result->verdict))),
                        result->device, result->test);
    const bool is_repeated = result + 1 != results.end() && result[1].reason == result->reason;
    if (!result->reason.empty() && !is_repeated) text += "  " + hanging(result->reason, 2) + '\n';
  }
  return text;
}

class Test : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {
        op_.name_option(),
        op_.set_option(),
        {"--device", "DEVICE", "cpu, cuda:N or emu; may be repeated (default: all)", &devices_},
        {"--filter", "TEXT", "Only the tests with this in their name", &filter_},
        {"--timeout", "SECONDS", "The limit for one test, or 0 for none (default: 300)", &seconds_},
    };
  }

  Output run() override {
    TestOptions options{op_meant_by(op_.name()), op_.settings(), {}, filter_};
    for (const std::string& name : devices_) {
      const Device device = Device::parse(name);
      options.devices.push_back(device == Device::emu() ? Device::checked_emu() : device);
    }
    const std::vector<TestResult> results = test_in_child(options, seconds_);

    Output output{{{"results", Json::array()}}, lines_for(results)};
    for (const TestResult& result : results) {
      output.json["results"].push_back({{"test", result.test},
                                        {"device", result.device},
                                        {"outcome", to_string(result.verdict)},
                                        {"reason", result.reason},
                                        {"seconds", result.seconds}});
    }
    const auto count = [&](Verdict verdict) {
      return std::ranges::count(results, verdict, &TestResult::verdict);
    };
    output.text += fmt::format("{} passed, {} failed, {} skipped\n", count(Verdict::passed),
                               count(Verdict::failed), count(Verdict::skipped));
    if (count(Verdict::passed) == 0) output.status = static_cast<int>(ErrorKind::unfit);
    if (count(Verdict::failed) != 0) output.status = static_cast<int>(ErrorKind::failed);
    return output;
  }

 private:
  OpChoice op_;
  std::vector<std::string> devices_;
  std::string filter_;
  unsigned seconds_ = 300;
};

}  // namespace

SubcommandEntry test_command() {
  return {"test", "Run an op's tests on emu, the CPU and any GPU", std::make_unique<Test>()};
}

}  // namespace opreg::cli
