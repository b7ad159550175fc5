#include "builders/host/cxx_inputs.h"

#include <algorithm>
#include <set>

#include "builders/file_log.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

using Paths = std::set<std::string>;

// "" for the working folder, else the folder and a slash: as it starts the paths that -M writes.
std::string prefix_for(std::string_view folder) {
  std::string prefix = path_in(folder, "");
  while (prefix.starts_with("./")) prefix.erase(0, prefix.find_first_not_of('/', 1));
  return prefix;
}

Paths include_prefixes(const BuildRequest& request) {
  Paths prefixes{""};
  for (const std::string& folder : request.include_dirs) prefixes.insert(prefix_for(folder));
  const auto& options = request.options;
  for (std::size_t at = 0; at < options.size(); ++at) {
    for (const std::string_view flag : {"-I", "-iquote", "-isystem", "-idirafter"}) {
      if (!options[at].starts_with(flag)) continue;
      const bool apart = options[at] == flag && at + 1 < options.size();
      prefixes.insert(prefix_for(apart ? options[at + 1] : options[at].substr(flag.size())));
    }
  }
  return prefixes;
}

// Adds whatever stands in quotes or angle brackets and could be a header's name.
void add_header_names(std::string_view line, Paths& names) {
  for (auto open = line.find_first_of("\"<"); open != std::string_view::npos;) {
    const auto close = line.find(line[open] == '<' ? '>' : '"', open + 1);
    const auto name = line.substr(open + 1, close - open - 1);
    if (close != std::string_view::npos && !name.empty() && name.size() < 256) names.emplace(name);
    open = line.find_first_of("\"<", open + 1);
  }
}

// What __has_include may have asked for, in so many words or through a macro.
Paths probed_names(const std::string& text, const BuildRequest& request) {
  Paths names;
  if (text.find("__has_include") == std::string::npos) return names;
  for (const std::string_view line : split(text, "\n")) {
    if (line.find("__has_include") != std::string_view::npos ||
        (trim(line).starts_with('#') && line.find("define") != std::string_view::npos)) {
      add_header_names(line, names);
    }
  }
  for (const std::string& define : request.defines) add_header_names(define, names);
  return names;
}

}  // namespace

std::vector<std::string> prerequisites_in(std::string_view rules) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < rules.size(); ++at) {
    const std::string_view pair = rules.substr(at, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "$$") {
      words.back() += rules[++at];
    } else if (pair == "\\\n" || rules[at] == ' ' || rules[at] == '\n') {
      words.emplace_back();
    } else {
      words.back() += rules[at];
    }
  }
  std::erase_if(words, [](const std::string& word) { return word.empty() || word.ends_with(':'); });
  return words;
}

std::vector<Input> inputs_behind(const std::vector<std::string>& read, const BuildRequest& request,
                                 const std::string& compiler_headers) {
  FileLog log(request, {compiler_headers});
  Paths prefixes = include_prefixes(request);
  std::string text;
  for (const std::string& path : read) {
    if (!log.tracks(path)) continue;
    prefixes.insert(prefix_for(parent_of(path)));
    text += log.read(path).value_or("") + '\n';
  }
  prefixes.insert(prefix_for(compiler_headers));

  Paths names;
  for (const std::string& path : read) {
    if (std::ranges::count(request.sources, path) != 0) continue;
    for (const std::string& prefix : prefixes) {
      if (path.starts_with(prefix)) names.insert(path.substr(prefix.size()));
    }
  }
  const Paths probed = probed_names(text, request);
  for (const std::string& prefix : prefixes) {
    const auto place = [&](const auto& name) {
      return name.starts_with('/') ? name : prefix + name;
    };
    for (const std::string& name : names) log.note_missing(place(name));
    for (const std::string& name : probed) log.read(place(name));
  }
  return log.inputs();
}

}  // namespace opreg
