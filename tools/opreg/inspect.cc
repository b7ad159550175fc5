#include <fmt/ranges.h>
#include <opreg/inspect.h>
#include <opreg/machine.h>

#include <algorithm>
#include <array>
#include <set>

#include "tools/opreg/command.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

// From good to bad, which is the order of a folder's listing: trouble stays on the screen.
enum class State : std::uint8_t { unjudged, runs, partial, refused, unreadable };

constexpr std::array state_names{"", "runs", "partial", "refused", "unreadable"};

State state_of(const Verdict& verdict) {
  return !verdict.runs ? State::refused : verdict.partial ? State::partial : State::runs;
}

State state_of(const InspectedFile& file) {
  State worst = file.error.empty() ? State::unjudged : State::unreadable;
  for (const Verdict& verdict : file.verdicts) worst = std::max(worst, state_of(verdict));
  return worst;
}

std::string word_for(State state, std::size_t width = 0) {
  const std::string word =
      fmt::format("{:<{}}", state_names.at(static_cast<std::size_t>(state)), width);
  if (state == State::runs) return painted(word, Colour::green);
  return painted(word, state == State::partial ? Colour::yellow : Colour::red);
}

// Names come out of other people's files, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

template <class Range>
std::vector<std::string> names_of(const Range& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto& value : values) names.push_back(to_string(value));
  return names;
}

std::string arch_of(const Gpu& gpu) { return to_string(Arch{.capability = gpu.capability}); }

std::string name_of(const Gpu& gpu) {
  return arch_of(gpu) + (gpu.driver ? " with driver " + to_string(*gpu.driver) : "");
}

// What is wrong on each GPU that fares as badly as the file does.
std::vector<std::string> reasons_of(const InspectedFile& file) {
  if (!file.error.empty()) return {file.error};
  if (file.images.empty()) return {"no GPU code"};
  std::vector<std::string> reasons;
  for (const Verdict& verdict : file.verdicts) {
    if (verdict.reason.empty() || state_of(verdict) != state_of(file)) continue;
    reasons.push_back(fmt::format("on {}, {}{}", name_of(verdict.gpu), verdict.runs ? "" : "found ",
                                  verdict.reason));
  }
  return reasons;
}

Json json_of(const std::optional<Version>& version) {
  return version ? Json(to_string(*version)) : Json();
}

Json json_of(const InspectedFile& file) {
  const State state = state_of(file);
  Json json = {{"path", file.path},
               {"runs", state == State::unjudged ? Json() : Json(state <= State::partial)},
               {"partial", state == State::partial},
               {"reason", fmt::format("{}", fmt::join(reasons_of(file), "\n"))},
               {"unreadable", state == State::unreadable},
               {"fatbins", file.fatbins},
               {"toolkits", names_of(file.toolkits)},
               {"verdicts", Json::array()},
               {"images", Json::array()}};
  for (const Verdict& verdict : file.verdicts) {
    json["verdicts"].push_back({{"arch", arch_of(verdict.gpu)},
                                {"driver", json_of(verdict.gpu.driver)},
                                {"runs", verdict.runs},
                                {"partial", verdict.partial},
                                {"fitting_fatbins", verdict.fitting_fatbins},
                                {"chosen", names_of(verdict.chosen)},
                                {"reason", verdict.reason}});
  }
  Json& images = json["images"];
  for (const ImageGroup& group : file.images) {
    Json image = {{"kind", to_string(group.arch.kind)}, {"arch", to_string(group.arch)}};
    if (group.ptx_isa) image["ptx_isa"] = to_string(*group.ptx_isa);
    images.insert(images.end(), group.count, image);
  }
  return json;
}

// For a file that was named: a line for each kind of image, however many of it there are.
std::string details_of(const InspectedFile& file) {
  if (!file.error.empty()) return "";
  std::string text = printable(file.path);
  if (file.images.empty()) return text + ": no GPU code\n";

  std::size_t count = 0;
  std::string lines;
  for (const ImageGroup& group : file.images) {
    count += group.count;
    lines += fmt::format("  {:>6}  {} {}{}\n", group.count, to_string(group.arch),
                         to_string(group.arch.kind),
                         group.ptx_isa ? " " + to_string(*group.ptx_isa) : "");
  }
  text += ": " + counted(count, "image");
  if (file.fatbins > 1) text += " in " + counted(file.fatbins, "fatbin");
  if (!file.toolkits.empty()) {
    text += fmt::format(", from CUDA {}", fmt::join(names_of(file.toolkits), ", "));
  }
  text += "\n" + lines;

  for (const Verdict& verdict : file.verdicts) {
    text += fmt::format("  {} on {}", word_for(state_of(verdict)), name_of(verdict.gpu));
    if (!verdict.chosen.empty())
      text += fmt::format(", using {}", fmt::join(names_of(verdict.chosen), ", "));
    if (!verdict.reason.empty()) text += "\n    " + printable(verdict.reason);
    text += "\n";
  }
  return text;
}

std::string row_of(const InspectedFile& file, std::string_view container) {
  constexpr std::size_t width = 9;
  const State state = state_of(file);
  std::set<Arch> archs;
  for (const ImageGroup& group : file.images) archs.insert(group.arch);
  std::string note = fmt::format("{}", fmt::join(names_of(archs), " "));
  if (state == State::partial) {
    const auto least = std::ranges::min(file.verdicts, {}, &Verdict::fitting_fatbins);
    note = least.fitting_fatbins == 0
               ? printable(least.reason)
               : fmt::format("{} of {} fatbins fit", least.fitting_fatbins, file.fatbins);
  }

  std::string_view name = std::string_view(file.path).substr(container.size());
  if (name.starts_with('/')) name.remove_prefix(1);
  std::string row =
      fmt::format("  {}{}: {}\n", state == State::unjudged ? "" : word_for(state, width),
                  printable(std::string(name)), note);
  if (state != State::refused) return row;
  for (const std::string& reason : reasons_of(file)) {
    row += fmt::format("  {:{}}{}\n", "", width + 2, printable(reason));
  }
  return row;
}

// For a folder or a wheel: a line for each file, and the totals.
std::string listing_of(std::vector<InspectedFile> files, const std::string& container,
                       const std::vector<Gpu>& gpus) {
  std::ranges::stable_sort(files, {}, [](const InspectedFile& file) { return state_of(file); });
  std::string text = printable(container) + "\n";
  std::array<std::size_t, state_names.size()> counts{};
  for (const InspectedFile& file : files) {
    ++counts.at(static_cast<std::size_t>(state_of(file)));
    if (file.error.empty()) text += row_of(file, container);
  }

  const auto [unjudged, runs, partial, refused, unreadable] = counts;
  text += counted(files.size() - unreadable, "file") + " with GPU code";
  if (!gpus.empty()) {
    std::vector<std::string> names(gpus.size());
    std::ranges::transform(gpus, names.begin(), name_of);
    text += fmt::format("; on {}: {} run, {} partial, {} refused", fmt::join(names, " and "), runs,
                        partial, refused);
  }
  if (unreadable > 0) text += fmt::format("; {} unreadable", unreadable);
  return text + "\n";
}

class InspectCommand : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"", "FILE", "A cubin, PTX, fatbin, object file, executable, library, wheel or folder",
             &paths_, true},
            {"--arch", "LIST",
             "Archs to judge for, such as sm_90 or 8.6 (default: auto, each visible GPU)", &archs_},
            {"--driver", "VERSION",
             "The CUDA release of the driver to judge for, such as 12.4 (default: this machine's "
             "or, with --arch, any)",
             &driver_}};
  }

  Output run() override {
    const std::vector<Gpu> gpus = chosen_gpus();
    Output output{.json = {{"files", Json::array()}}};
    for (const std::string& path : paths_) {
      std::vector<InspectedFile> files = inspect(path, gpus);
      for (const InspectedFile& file : files) add_result(output, file);
      if (!output.text.empty()) output.text += "\n";
      if (files.front().path == path) {
        output.text += details_of(files.front());
      } else {
        output.text += listing_of(std::move(files), path, gpus);
      }
    }
    return output;
  }

 private:
  static void add_result(Output& output, const InspectedFile& file) {
    output.json["files"].push_back(json_of(file));
    const State state = state_of(file);
    if (state < State::refused) return;
    const auto kind = state == State::refused ? ErrorKind::unfit : ErrorKind::failed;
    output.status = std::max(output.status, static_cast<int>(kind));
    if (state == State::refused) return;
    fmt::print(stderr, "{} {}\n", painted("opreg:", Colour::red, stderr),
               printable(file.path + ": " + file.error));
  }

  std::vector<Gpu> chosen_gpus() const {
    std::optional<Version> driver;
    if (!driver_.empty()) driver = parse_version(driver_);
    std::set<Gpu> gpus;
    for (const std::string& list : archs_) {
      if (list == "auto") continue;
      for (const Arch& arch : parse_archs(list)) gpus.insert({arch.capability, driver});
    }
    if (archs_.empty() || std::ranges::count(archs_, "auto") != 0) add_live_gpus(gpus, driver);
    return {gpus.begin(), gpus.end()};
  }

  static void add_live_gpus(std::set<Gpu>& gpus, std::optional<Version> driver) {
    const Machine machine = probe_machine();
    for (const GpuDevice& device : machine.gpus) {
      gpus.insert({device.gpu.capability, driver ? driver : device.gpu.driver});
    }
    if (!gpus.empty()) return;
    const std::string message =
        fmt::format("no GPU to judge for: {}; name one, as in --arch sm_90",
                    machine.problem.empty() ? machine.absence : machine.problem);
    if (driver) throw Error(ErrorKind::invalid, message);
    fmt::print(stderr, "opreg: {}\n", message);
  }

  std::vector<std::string> paths_;
  std::vector<std::string> archs_;
  std::string driver_;
};

}  // namespace

SubcommandEntry inspect_command() {
  return {"inspect", "Say whether the GPU code in any binary or wheel would run",
          std::make_unique<InspectCommand>()};
}

}  // namespace opreg::cli
