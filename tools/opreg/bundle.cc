#include <fmt/format.h>
#include <opreg/bundle.h>

#include "tools/opreg/build.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

class Create : public Subcommand {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options = choice_.options(/*is_for_others=*/true);
    options.insert(options.begin(), {"", "FILE", "The bundle to write", &file_, true});
    return options;
  }

  Output run() override {
    Output output =
        choice_.run([&](const BuildOptions& options) { return create_bundle(file_, options); });
    output.json["file"] = file_;
    output.json["written"] = output.status == 0;
    output.text += fmt::format("{} {}\n", output.status == 0 ? "wrote" : "did not write", file_);
    return output;
  }

 private:
  std::string file_;
  BuildChoice choice_;
};

class Merge : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"", "FILE", "The bundle to write", &file_, true},
            {"", "PART", "Bundles, or folders of them", &places_, true}};
  }

  Output run() override {
    merge_bundles(file_, places_);
    return {{{"file", file_}, {"written", true}}, fmt::format("wrote {}\n", file_)};
  }

 private:
  std::string file_;
  std::vector<std::string> places_;
};

void add_entries(const std::vector<BundleEntry>& entries, Json& json, std::string& text) {
  const Columns columns(entries);
  json = Json::array();
  for (const BundleEntry& entry : entries) {
    json.push_back({{"op", entry.op},
                    {"variant", entry.variant},
                    {"part", entry.part},
                    {"target", entry.target},
                    {"compiler", entry.compiler},
                    {"size", entry.size}});
    text += fmt::format("  {}  {:>9} B  {}\n", columns.of(entry), entry.size,
                        entry.compiler.empty() ? "prebuilt" : entry.compiler);
  }
}

class Examine : public Subcommand {
 public:
  explicit Examine(bool lists) : lists_(lists) {}

  std::vector<Option> options() override {
    return {{"", "FILE", "Bundles, or folders of them (default: OPREG_BUNDLES)", &places_}};
  }

  Output run() override {
    Output output{{{"bundles", Json::array()}}};
    for (const BundleReport& bundle : examine_bundles(places_)) {
      const bool sound = bundle.problems.empty();
      if (!sound) output.status = static_cast<int>(ErrorKind::failed);
      Json json = {{"path", bundle.path},
                   {"size", bundle.size},
                   {"sound", sound},
                   {"problems", bundle.problems}};
      const std::size_t count = bundle.entries.size();
      output.text +=
          fmt::format("{}: {}, {} {}, {} B\n", bundle.path,
                      sound ? painted("sound", Colour::green) : painted("not sound", Colour::red),
                      count, count == 1 ? "entry" : "entries", bundle.size);
      if (lists_) add_entries(bundle.entries, json["entries"], output.text);
      for (const std::string& problem : bundle.problems) {
        output.text += labelled("problem", problem);
      }
      output.json["bundles"].push_back(std::move(json));
    }
    return output;
  }

 private:
  bool lists_;
  std::vector<std::string> places_;
};

}  // namespace

SubcommandEntry bundle_command() {
  return {"bundle",
          "Put prebuilt ops in one file, for machines with no compiler",
          nullptr,
          {{"create", "Build ops and write them to a bundle", std::make_shared<Create>()},
           {"merge", "Merge several bundles into one", std::make_shared<Merge>()},
           {"list", "List what bundles hold", std::make_shared<Examine>(true)},
           {"verify", "Check every byte of bundles; exit 1 on a problem",
            std::make_shared<Examine>(false)}}};
}

}  // namespace opreg::cli
