#include "registry/resolve/changes.h"

#include <algorithm>

#include "cache/index.h"
#include "support/text.h"

namespace opreg {
namespace {

// The last of this variant and target, else the nearest to that.
std::optional<Label> last_build(const Store& cache, const Part& part, const std::string& target) {
  std::vector<IndexRow> rows = entries_of(cache, part.op().name);
  std::erase_if(rows, [&](const IndexRow& row) { return row.part != part.name(); });
  std::ranges::stable_partition(rows, [&](const IndexRow& row) { return row.target == target; });
  const std::string variant = variant_name(part.op());
  std::ranges::stable_partition(rows, [&](const IndexRow& row) { return row.variant == variant; });
  for (const IndexRow& row : rows) {
    if (auto label = label_in(row.path)) return label;
  }
  return std::nullopt;
}

std::string shown(const std::string& lines) {
  const auto items = split(lines, "\n");
  return items.empty() ? "nothing" : join(std::vector<std::string>(items.begin(), items.end()));
}

void compare(std::string_view what, const std::string& was, const std::string& is,
             std::vector<std::string>& changes) {
  if (was != is) changes.push_back(fmt::format("{}: was {}, is {}", what, shown(was), shown(is)));
}

}  // namespace

std::vector<std::string> changes_between(const Recipe& was, const Recipe& is) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : is) {
    const auto before = was.find(name);
    const bool is_new = before == was.end();
    if (!name.starts_with(Part::source_fact)) {
      compare(name, is_new ? "" : before->second, value, changes);
    } else if (!is_new && before->second != value) {
      changes.push_back(name.substr(Part::source_fact.size()) + " has changed");
    }
  }
  for (const auto& [name, value] : was) {
    if (!is.contains(name) && !name.starts_with(Part::source_fact)) {
      compare(name, value, "", changes);
    }
  }
  return changes;
}

std::vector<std::string> changes_since_last_build(const Store& cache, const Part& part,
                                                  const Plan& plan) {
  const auto last = last_build(cache, part, plan.target);
  if (!last) return {"the cache holds no earlier build"};

  std::vector<std::string> changes;
  compare("target", last->target, plan.target, changes);
  compare("compiler", last->compiler, plan.builder.identity, changes);
  std::ranges::move(changes_between(last->recipe, part.recipe()), std::back_inserter(changes));
  for (const Input& input : last->inputs) {
    if (auto change = first_change({&input, 1}, part.roots())) changes.push_back(*change);
  }
  return changes;
}

}  // namespace opreg
