#include <fmt/format.h>
#include <opreg/cache.h>

#include <algorithm>
#include <array>

#include "tools/opreg/command.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units.at(unit));
}

std::string age_text(std::chrono::sys_seconds then) {
  using namespace std::chrono;
  const auto age = std::max(floor<minutes>(system_clock::now() - then), minutes(0));
  if (age < hours(1)) return fmt::format("{} min ago", age.count());
  if (age < days(2)) return fmt::format("{} h ago", floor<hours>(age).count());
  return fmt::format("{} days ago", floor<days>(age).count());
}

std::string entries_text(std::int64_t count) {
  return fmt::format("{} {}", count, count == 1 ? "entry" : "entries");
}

class List : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"", "OP", "Only the entries of these ops", &ops_}};
  }

  Output run() override {
    std::vector<CacheEntry> entries = list_cache();
    std::erase_if(entries, [&](const CacheEntry& entry) {
      return !ops_.empty() && std::ranges::count(ops_, entry.op) == 0;
    });
    std::size_t width = 0;
    for (const CacheEntry& entry : entries) width = std::max(width, entry.op.size());

    Output output{{{"entries", Json::array()}}, entries.empty() ? "no entries\n" : ""};
    Json& rows = output.json["entries"];
    for (CacheEntry& entry : entries) {
      output.text += fmt::format("{:<{}}  {:<12} {:>10} {:>12}  {}{}{}\n", entry.op, width,
                                 entry.target, size_text(entry.size), age_text(entry.used),
                                 entry.builder, entry.variant.empty() ? "" : "  ", entry.variant);
      rows.push_back({{"op", std::move(entry.op)},
                      {"variant", std::move(entry.variant)},
                      {"target", std::move(entry.target)},
                      {"builder", std::move(entry.builder)},
                      {"compiler", std::move(entry.compiler)},
                      {"size", entry.size},
                      {"used", entry.used.time_since_epoch().count()},
                      {"path", std::move(entry.path)}});
    }
    return output;
  }

 private:
  std::vector<std::string> ops_;
};

class Stats : public Subcommand {
 public:
  Output run() override {
    const CacheStats stats = cache_stats();
    return {{{"folder", stats.folder},
             {"entries", stats.entries},
             {"entries_size", stats.entries_size},
             {"size", stats.size},
             {"limit", stats.limit ? Json(*stats.limit) : Json()}},
            fmt::format("folder   {}\nentries  {} ({})\nsize     {}\nlimit    {}\n", stats.folder,
                        stats.entries, size_text(stats.entries_size), size_text(stats.size),
                        stats.limit ? size_text(*stats.limit) : "none")};
  }
};

class Verify : public Subcommand {
 public:
  Output run() override {
    const CacheVerdict verdict = verify_cache();
    Output output{{{"sound", verdict.sound}, {"faults", Json::array()}}};
    for (const auto& [path, reason, removed] : verdict.faults) {
      output.json["faults"].push_back({{"path", path}, {"reason", reason}, {"removed", removed}});
      output.text += fmt::format("{} {}: {}\n", painted(removed ? "removed" : "left", Colour::red),
                                 path, reason);
      output.status = 1;
    }
    output.text += entries_text(verdict.sound) + " sound\n";
    return output;
  }
};

Output output_for(const CacheRemoval& removal) {
  Output output{{{"entries", removal.entries},
                 {"leftovers", removal.leftovers},
                 {"freed", removal.freed},
                 {"left", removal.left}},
                fmt::format("removed {}{}; {} freed, {} left\n", entries_text(removal.entries),
                            removal.leftovers == 0 ? "" : " and what killed jobs left",
                            size_text(removal.freed), size_text(removal.left))};
  if (!removal.problem.empty()) {
    fmt::print(stderr, "{} {}\n", painted("opreg:", Colour::red, stderr), removal.problem);
    output.json["error"] = removal.problem;
    output.status = 1;
  }
  return output;
}

class Collect : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"--max-size", "SIZE",
             "The size to cut it to, such as 500M (default: OPREG_CACHE_SIZE, else 5G)", &size_}};
  }

  Output run() override { return output_for(collect_cache(size_)); }

 private:
  std::string size_;
};

class Clear : public Subcommand {
 public:
  Output run() override { return output_for(clear_cache()); }
};

}  // namespace

SubcommandEntry cache_command() {
  return {"cache",
          "Look at the cache, check it or make it smaller",
          nullptr,
          {{"list", "List the entries, the most recently used first", std::make_unique<List>()},
           {"stats", "Show the cache's folder, size and limit", std::make_unique<Stats>()},
           {"verify", "Check every entry and remove the damaged; exit 1 on a problem",
            std::make_unique<Verify>()},
           {"gc", "Remove what killed jobs left, and the least recently used above the limit",
            std::make_unique<Collect>()},
           {"clear", "Remove all that opreg wrote in the cache", std::make_unique<Clear>()}}};
}

}  // namespace opreg::cli
