#include <fmt/ranges.h>
#include <opreg/artifacts.h>

#include <algorithm>

#include "tools/opreg/arch_choice.h"
#include "tools/opreg/command.h"
#include "tools/opreg/op_choice.h"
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

std::string shape_model(const ArgumentSpec& argument, const FunctionSpec& function) {
  return function.arguments[argument.shape_of.value_or(0)].name + to_string(argument.shape_axes);
}

Json json_of(const ArgumentSpec& argument, const FunctionSpec& function) {
  Json json = {
      {"name", argument.name}, {"kind", to_string(argument.kind)}, {"summary", argument.summary}};
  if (argument.takes_tensors()) {
    json["written"] = argument.written;
    json["optional"] = argument.optional;
    json["returned"] = argument.returned;
    json["layout"] = to_string(argument.layout);
    json["dtypes"] = dtypes_of(argument);
  }
  if (argument.dtype_of) json["dtype_of"] = function.arguments[*argument.dtype_of].name;
  if (argument.shape_of) json["shape_of"] = shape_model(argument, function);
  if (!argument.gradient_of.empty()) json["gradient_of"] = argument.gradient_of;
  if (!argument.saved.empty()) json["saved"] = argument.saved;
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
  if (argument.optional) facts.emplace_back("optional");
  if (argument.written) facts.emplace_back(argument.returned ? "returned" : "written");
  std::vector<std::string> dtypes = dtypes_of(argument);
  if (argument.dtype_of) {
    dtypes.insert(dtypes.begin(), "dtype of " + function.arguments[*argument.dtype_of].name);
  }
  if (!dtypes.empty()) facts.push_back(fmt::format("{}", fmt::join(dtypes, " or ")));
  if (argument.shape_of) facts.push_back("shape of " + shape_model(argument, function));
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
  if (op.runs_on_gpu()) devices.emplace_back("cuda");
  if (op.runs_on_cpu()) devices.emplace_back("cpu");
  output.json["devices"] = devices;
  list("devices", devices);
  if (op.cuda) {
    list("archs", {to_string(op.cuda->archs)});
    list("images", op.cuda->images);
    Json paths = Json::array();
    for (const CudaPath& path : op.cuda->paths) {
      Json& json = paths.emplace_back(json_of(path.code));
      json.update(
          {{"archs", to_string(path.archs)}, {"kernels", path.kernels}, {"link", path.link}});
      if (op.cuda->paths.size() > 1)
        list("path", {path.archs.is_any() ? "others" : to_string(path.archs)});
      list("cuda", path.code.sources);
      list("kernels", path.kernels);
    }
    Json& cuda = output.json["cuda"] = paths.back();
    paths.erase(paths.size() - 1);
    cuda.update(
        {{"archs", to_string(op.cuda->archs)}, {"images", op.cuda->images}, {"paths", paths}});
  }
  if (op.extension) {
    output.json["extension"] = json_of(op.extension->code);
    output.json["extension"].update({{"archs", to_string(op.extension->archs)},
                                     {"nvcc_options", op.extension->nvcc_options},
                                     {"link_options", op.extension->link_options}});
    list("sources", op.extension->code.sources);
  }
  if (op.host) {
    output.json["host"] = json_of(op.host->code);
    list("host", op.host->code.sources);
  }
}

std::size_t name_width(const auto& named) {
  std::size_t width = 16;
  for (const auto& each : named) width = std::max(width, each.name.size());
  return width;
}

void add_functions(Output& output, const Manifest& op) {
  output.json["functions"] = Json::array();
  for (const FunctionSpec& function : op.functions) {
    output.text += fmt::format("\n{}{}{}\n", function.name, function.summary.empty() ? "" : ": ",
                               function.summary);
    Json arguments = Json::array();
    for (const ArgumentSpec& argument : function.arguments) {
      arguments.push_back(json_of(argument, function));
      output.text +=
          labelled(argument.name, text_of(argument, function), name_width(function.arguments));
    }
    output.json["functions"].push_back({{"name", function.name},
                                        {"summary", function.summary},
                                        {"backward", function.backward},
                                        {"arguments", arguments}});
  }
}

void add_variants(Output& output, const Manifest& op) {
  output.json["variants"] = Json::array();
  if (!op.variants.empty()) output.text += "\nvariants\n";
  for (const VariantParameter& each : op.variants) {
    output.json["variants"].push_back({{"name", each.name},
                                       {"value", each.spelling()},
                                       {"allowed", allowed_values(each)},
                                       {"macro", each.macro},
                                       {"summary", each.summary}});
    output.text += labelled(each.name,
                            fmt::format("{}, of {}{}{}", each.spelling(), allowed_values(each),
                                        each.summary.empty() ? "" : "\n", each.summary),
                            name_width(op.variants));
  }
}

Json add_kernels(std::string& text, const std::vector<KernelUsage>& kernels) {
  Json json = Json::array();
  for (const KernelUsage& kernel : kernels) {
    json.push_back({{"name", kernel.name},
                    {"registers", kernel.registers},
                    {"shared_bytes", kernel.shared_bytes},
                    {"stack_bytes", kernel.stack_bytes},
                    {"spill_store_bytes", kernel.spill_store_bytes},
                    {"spill_load_bytes", kernel.spill_load_bytes}});
    const bool spills = kernel.spill_store_bytes + kernel.spill_load_bytes > 0;
    text += fmt::format("\n{}: {} registers, {} B shared, {} B stack, {}", kernel.name,
                        kernel.registers, kernel.shared_bytes, kernel.stack_bytes,
                        spills ? fmt::format("spills {} B and reloads {} B",
                                             kernel.spill_store_bytes, kernel.spill_load_bytes)
                               : "no spills");
  }
  return json;
}

void add_builds(Output& output, const Manifest& op, const std::vector<BuildInfo>& builds) {
  output.json["builds"] = Json::array();
  output.text += "\nbuilds\n";
  if (builds.empty())
    output.text +=
        op.cuda ? "  none in the cache; --arch builds one, and shows its kernels' registers\n"
                : "  none in the cache\n";
  for (const BuildInfo& build : builds) {
    std::string text = fmt::format("{}{}{} B, {}", build.variant, build.variant.empty() ? "" : ", ",
                                   build.size, build.compiler);
    const Json kernels = add_kernels(text, build.kernels);
    output.json["builds"].push_back({{"target", build.target},
                                     {"variant", build.variant},
                                     {"compiler", build.compiler},
                                     {"size", build.size},
                                     {"kernels", kernels}});
    output.text += labelled(build.target, text, 11);
  }
}

class Info : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {op_.name_option(), op_.set_option(),
            archs_.option("Archs to build for if need be, such as sm_80,sm_90a (default: show what "
                          "is built already)")};
  }

  Output run() override {
    const Manifest op = op_.manifest();
    Output output{{{"name", op.name},
                   {"version", op.version},
                   {"summary", op.summary},
                   {"folder", op.folder}},
                  fmt::format("{}{}{}{}{}\n", op.name, op.version.empty() ? "" : " ", op.version,
                              op.summary.empty() ? "" : ": ", op.summary)};
    output.text += labelled("folder", op.folder);
    add_code(output, op);
    add_variants(output, op);
    add_functions(output, op);
    add_builds(output, op, archs_.is_given() ? builds_for(op, archs_.list()) : cached_builds(op));
    return output;
  }

 private:
  OpChoice op_;
  ArchChoice archs_;
};

}  // namespace

SubcommandEntry info_command() {
  return {"info", "Show an op's kernels, functions and builds", std::make_unique<Info>()};
}

}  // namespace opreg::cli
