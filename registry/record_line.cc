#include "registry/record_line.h"

#include <nlohmann/json.hpp>

#include "registry/manifest/source_op.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

using Json = nlohmann::json;

constexpr int format = 1;
constexpr int max_nesting = 8;

// JSON's strings hold only UTF-8. Other text is a list of its bytes.
Json json_of(const std::string& text) {
  try {
    Json string = text;
    static_cast<void>(string.dump());
    return string;
  } catch (const Json::type_error&) {
    return std::vector<unsigned char>(text.begin(), text.end());
  }
}

std::string text_in(const Json& json) {
  if (!json.is_array()) return json.get<std::string>();
  const auto bytes = json.get<std::vector<unsigned char>>();
  return {bytes.begin(), bytes.end()};
}

constexpr std::array source_lists = {
    std::pair{"kernels", &SourceOp::kernels}, std::pair{"include_dirs", &SourceOp::include_dirs},
    std::pair{"defines", &SourceOp::defines}, std::pair{"options", &SourceOp::options}};

template <class Spec>
auto lists_of(Spec& spec) {
  return std::array{std::pair{"sources", &spec.code.sources},
                    std::pair{"include_dirs", &spec.code.include_dirs},
                    std::pair{"defines", &spec.code.defines},
                    std::pair{"options", &spec.code.options},
                    std::pair{"nvcc_options", &spec.nvcc_options},
                    std::pair{"link_options", &spec.link_options},
                    std::pair{"package_include_dirs", &spec.package_include_dirs},
                    std::pair{"package_library_dirs", &spec.package_library_dirs}};
}

// A record names a build of torch, and the folders where it was. This tells whether it still is.
std::int64_t package_bytes(const ExtensionSpec& spec) {
  std::int64_t bytes = 0;
  for (const std::string& folder : spec.package_library_dirs) {
    for (const std::string& library : paths_matching(folder, "*.so")) {
      bytes += stamp_of(library).value_or(Stamp{}).size;
    }
  }
  return bytes;
}

Json json_of(const ExtensionSpec& spec) {
  Json json = {{"program", spec.form == ExtensionSpec::Form::program},
               {"cuda", spec.cuda},
               {"standard", spec.standard},
               {"packages", spec.packages},
               {"package_bytes", package_bytes(spec)}};
  for (const auto& [key, list] : lists_of(spec)) {
    for (const std::string& item : *list) json[key].push_back(json_of(item));
  }
  for (const auto& [name, text] : spec.texts) json["texts"][name] = json_of(text);
  return json;
}

ExtensionSpec extension_in(const Json& json) {
  using enum ExtensionSpec::Form;
  ExtensionSpec spec{.form = json.at("program").get<bool>() ? program : library,
                     .cuda = json.at("cuda"),
                     .standard = json.at("standard"),
                     .packages = json.at("packages")};
  for (const auto& [key, list] : lists_of(spec)) {
    for (const Json& item : json.value(key, Json::array())) list->push_back(text_in(item));
  }
  const Json texts = json.value("texts", Json::object());
  for (const auto& [name, text] : texts.items()) spec.texts[name] = text_in(text);
  if (json.at("package_bytes") != package_bytes(spec)) {
    fail(ErrorKind::invalid, "it was recorded with {}, which {} does not hold; record it again",
         spec.packages, join(spec.package_library_dirs));
  }
  return spec;
}

}  // namespace

std::string line_for(const Manifest& op) {
  Json line = {{"format", format}, {"op", op.name}};
  if (op.source_text) {
    const SourceOp source = source_of(op);
    line["source"] = json_of(source.source);
    if (!source.archs.empty()) line["archs"] = source.archs;
    for (const auto& [key, list] : source_lists) {
      for (const std::string& item : source.*list) line[key].push_back(json_of(item));
    }
  } else if (!op.found_by_name) {
    line["folder"] = json_of(op.folder);
  }
  if (op.extension && !op.has_manifest()) line["extension"] = json_of(*op.extension);
  for (const VariantParameter& each : op.variants) line["variant"][each.name] = each.spelling();
  return line.dump();
}

Manifest op_in(std::string_view text) try {
  const Json line = Json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
    if (depth > max_nesting) fail(ErrorKind::invalid, "it is nested too deeply");
    return true;
  });
  if (line.at("format") != format) {
    fail(ErrorKind::invalid, "its format is {}, and this opreg reads {}", line["format"].dump(),
         format);
  }
  const std::string name = line.at("op");
  if (line.contains("extension")) {
    return {.folder = text_in(line.at("folder")),
            .name = name,
            .extension = extension_in(line["extension"])};
  }
  if (line.contains("source")) {
    SourceOp source{
        .name = name, .source = text_in(line["source"]), .archs = line.value("archs", "")};
    for (const auto& [key, list] : source_lists) {
      for (const Json& item : line.value(key, Json::array())) {
        (source.*list).push_back(text_in(item));
      }
    }
    return manifest_of(source);
  }
  const auto values = line.value("variant", std::map<std::string, std::string>());
  std::vector<Setting> settings;
  settings.reserve(values.size());
  for (const auto& [parameter, value] : values) settings.emplace_back(parameter, value);
  return choose_variant(find_op(line.contains("folder") ? text_in(line["folder"]) : name),
                        settings);
} catch (const Json::exception& error) {
  fail(ErrorKind::invalid, "this is no line of a record; mend or delete it\n  {:.200}",
       error.what());
}

}  // namespace opreg
