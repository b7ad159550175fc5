#include <fmt/ranges.h>
#include <opreg/report.h>

#include "tools/opreg/command.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

Json json_of(const CodeSpec& code) {
  return {{"sources", code.sources},
          {"include_dirs", code.include_dirs},
          {"defines", code.defines},
          {"options", code.options}};
}

std::vector<std::string> dtypes_of(const ArgumentSpec& argument) {
  std::vector<std::string> names;
  names.reserve(argument.dtypes.size());
  for (const DType dtype : argument.dtypes) names.push_back(to_string(dtype));
  return names;
}

Json json_of(const ArgumentSpec& argument, const FunctionSpec& function) {
  Json json = {
      {"name", argument.name}, {"kind", to_string(argument.kind)}, {"summary", argument.summary}};
  if (argument.takes_tensors()) {
    json["written"] = argument.written;
    json["layout"] = to_string(argument.layout);
    json["dtypes"] = dtypes_of(argument);
  }
  if (argument.dtype_of) json["dtype_of"] = function.arguments[*argument.dtype_of].name;
  if (argument.shape_of) json["shape_of"] = function.arguments[*argument.shape_of].name;
  if (argument.default_value) {
    std::visit([&](auto value) { json["default"] = value; }, *argument.default_value);
  }
  if (argument.min) json["min"] = *argument.min;
  if (argument.max) json["max"] = *argument.max;
  if (argument.below) json["below"] = *argument.below;
  return json;
}

std::string text_of(const ArgumentSpec& argument, const FunctionSpec& function) {
  std::vector<std::string> facts = {to_string(argument.kind)};
  if (argument.default_value) facts[0] += " = " + to_string(*argument.default_value);
  if (argument.written) facts.emplace_back("written");
  std::vector<std::string> dtypes = dtypes_of(argument);
  if (argument.dtype_of) {
    dtypes.insert(dtypes.begin(), "dtype of " + function.arguments[*argument.dtype_of].name);
  }
  if (!dtypes.empty()) facts.push_back(fmt::format("{}", fmt::join(dtypes, " or ")));
  if (argument.shape_of) facts.push_back("shape of " + function.arguments[*argument.shape_of].name);
  if (argument.takes_tensors()) facts.push_back(to_string(argument.layout));
  if (argument.min) facts.push_back(fmt::format("at least {}", *argument.min));
  if (argument.max) facts.push_back(fmt::format("at most {}", *argument.max));
  if (argument.below) facts.push_back(fmt::format("below {}", *argument.below));
  return fmt::format("{}{}{}", fmt::join(facts, ", "), argument.summary.empty() ? "" : "\n",
                     argument.summary);
}

void add_code(Output& output, const Manifest& op) {
  const auto list = [&](std::string_view label, const std::vector<std::string>& items) {
    if (!items.empty()) output.text += labelled(label, fmt::format("{}", fmt::join(items, ", ")));
  };
  std::vector<std::string> devices;
  if (op.cuda) devices.emplace_back("cuda");
  if (op.runs_on_cpu()) devices.emplace_back("cpu");
  output.json["devices"] = devices;
  list("devices", devices);
  if (op.cuda) {
    Json& cuda = output.json["cuda"] = json_of(op.cuda->code);
    cuda["images"] = op.cuda->images;
    cuda["kernels"] = op.cuda->kernels;
    cuda["archs"] = to_string(op.cuda->archs);
    list("archs", {to_string(op.cuda->archs)});
    list("cuda", op.cuda->code.sources);
    list("images", op.cuda->images);
    list("kernels", op.cuda->kernels);
  }
  if (op.host) {
    output.json["host"] = json_of(op.host->code);
    list("host", op.host->code.sources);
  }
}

void add_functions(Output& output, const Manifest& op) {
  output.json["functions"] = Json::array();
  for (const FunctionSpec& function : op.functions) {
    output.text += fmt::format("\n{}{}{}\n", function.name, function.summary.empty() ? "" : ": ",
                               function.summary);
    Json arguments = Json::array();
    for (const ArgumentSpec& argument : function.arguments) {
      arguments.push_back(json_of(argument, function));
      output.text += labelled(argument.name, text_of(argument, function), 16);
    }
    output.json["functions"].push_back(
        {{"name", function.name}, {"summary", function.summary}, {"arguments", arguments}});
  }
}

void add_builds(Output& output, const Manifest& op) {
  output.json["builds"] = Json::array();
  for (const CachedBuild& build : cached_builds(op)) {
    if (output.json["builds"].empty()) output.text += "\nin the cache\n";
    output.json["builds"].push_back({{"target", build.target},
                                     {"compiler", build.compiler},
                                     {"path", build.path},
                                     {"size", build.size}});
    output.text +=
        labelled(build.target, fmt::format("{} bytes, {}", build.size, build.compiler), 11);
  }
}

class Info : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"op", "OP", "An op by name, or by the path of its folder", &op_, true}};
  }

  Output run() override {
    const Manifest op = find_op(op_);
    Output output{{{"name", op.name},
                   {"version", op.version},
                   {"summary", op.summary},
                   {"folder", op.folder}},
                  fmt::format("{} {}{}{}\n", op.name, op.version, op.summary.empty() ? "" : ": ",
                              op.summary)};
    output.text += labelled("folder", op.folder);
    add_code(output, op);
    add_functions(output, op);
    add_builds(output, op);
    return output;
  }

 private:
  std::string op_;
};

}  // namespace

SubcommandEntry info_command() {
  return {"info", "Show an op's kernels, functions and builds", std::make_unique<Info>()};
}

}  // namespace opreg::cli
