#include "registry/resolve/part.h"

#include <opreg/abi.h>

#include "registry/home.h"
#include "registry/host_prelude.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

// Raise it when the same sources and compiler would give another image: new default options, say.
constexpr int recipe_revision = 1;

std::string fact_on(const std::string& source) { return std::string(Part::source_fact) + source; }

// Items hold no line break, so none can pass for two.
std::string lines_of(const std::vector<std::string>& items) { return join(items, "\n"); }

// All of the declarations that host code sees. Defaults and checks stay on libopreg's side.
std::string declarations_of(const Manifest& op) {
  std::vector<std::string> functions;
  for (const FunctionSpec& function : op.functions) {
    std::vector<std::string> arguments;
    for (const ArgumentSpec& argument : function.arguments) {
      arguments.push_back((argument.written ? "written " : "") + to_string(argument.kind) + ' ' +
                          argument.name);
    }
    functions.push_back(function.name + '(' + join(arguments) + ')');
  }
  return lines_of(functions);
}

}  // namespace

Part Part::device_code(const Manifest& op) {
  return {op, false, {{"kernels", lines_of(op.cuda.value().kernels)}}};
}

Part Part::host_code(const Manifest& op) {
  return {
      op, true, {{"functions", declarations_of(op)}, {"abi", std::to_string(OPREG_ABI_VERSION)}}};
}

Part::Part(const Manifest& op, bool is_host, Recipe extras)
    : op_(&op),
      is_host_(is_host),
      roots_{op.folder, path_in(home(), "ops/include")},
      recipe_(std::move(extras)) {
  recipe_["revision"] = std::to_string(recipe_revision);
  recipe_["part"] = name();
  recipe_["name"] = op.name;
  recipe_["version"] = op.version;
  recipe_["sources"] = lines_of(code().sources);
  recipe_["include_dirs"] = lines_of(code().include_dirs);
  recipe_["defines"] = lines_of(code().defines);
  recipe_["options"] = lines_of(code().options);
  for (const std::string& source : code().sources) {
    const auto bytes = read_file(path_in(op.folder, source));
    if (!bytes) fail(ErrorKind::invalid, "{} is gone", path_in(op.folder, source));
    recipe_[fact_on(source)] = Digest::of(*bytes).hex();
  }
  key_ = key_of(recipe_);
}

BuildRequest Part::request(const std::string& target) const {
  BuildRequest request{.sources = code().sources,
                       .include_dirs = code().include_dirs,
                       .defines = code().defines,
                       .options = code().options,
                       .target = target};
  for (const std::string& root : roots_) request.roots.push_back(real_path(root));
  request.include_dirs.push_back(request.roots[1]);
  if (is_host_) {
    request.prelude = host_prelude(*op_);
  } else {
    request.kernels = cuda().kernels;
  }
  return request;
}

Label Part::label(const std::string& target, const Builder& builder,
                  std::vector<Input> inputs) const {
  // The key covers the listed sources, unless one was edited before the compiler read it. Then it
  // stays among the inputs, which contradict the key, and the entry never hits.
  std::erase_if(inputs, [&](const Input& input) {
    const auto fact = recipe_.find(fact_on(input.path));
    return input.root == 0 && input.digest && fact != recipe_.end() &&
           fact->second == input.digest->hex();
  });
  return {op_->name, name(), recipe_, target, builder.name, builder.identity, std::move(inputs)};
}

}  // namespace opreg
