#include "cache/entry.h"

#include "cache/sections.h"
#include "support/codec.h"

namespace opreg {

OPREG_RECORD(Label, op, variant, part, recipe, target, builder, compiler)

namespace {

constexpr std::string_view magic = "opreg-e1";

std::string write_inputs(const std::vector<Input>& inputs) {
  std::string bytes;
  for (const Input& input : inputs) {
    append(bytes, std::uint64_t{input.root});
    append_section(bytes, input.path);
    append(bytes, std::uint64_t{input.digest ? sizeof(Digest) : 0});
    if (input.digest) append(bytes, *input.digest);
  }
  return bytes;
}

std::vector<Input> read_inputs(std::string_view bytes) {
  std::vector<Input> inputs;
  while (!bytes.empty()) {
    Input input{take<std::uint64_t>(bytes), std::string(take_section(bytes))};
    if (std::string_view digest = take_section(bytes); !digest.empty())
      input.digest = take<Digest>(digest);
    inputs.push_back(std::move(input));
  }
  return inputs;
}

}  // namespace

Digest digest_of(const std::vector<Input>& inputs) { return Digest::of(write_inputs(inputs)); }

Digest key_of(const Recipe& recipe) {
  Hasher hasher;
  for (const auto& [name, value] : recipe) hasher.add(name).add(value);
  return hasher.digest();
}

std::string write_entry(const Entry& entry) {
  std::string sections;
  append_section(sections, encode(entry.label));
  append_section(sections, write_inputs(entry.label.inputs));
  for (const std::string& blob : entry.blobs) append_section(sections, blob);

  std::string bytes(magic);
  append(bytes, Digest::of(sections));
  return bytes + sections;
}

Entry read_entry(std::string file) {
  std::string_view bytes = file;
  if (take(bytes, magic.size()) != magic) fail(ErrorKind::failed, "it is not an entry");
  const auto checksum = take<Digest>(bytes);
  if (checksum != Digest::of(bytes)) fail(ErrorKind::failed, "its checksum is wrong");

  Entry entry{.label = decode<Label>(take_section(bytes))};
  entry.label.inputs = read_inputs(take_section(bytes));
  while (!bytes.empty()) {
    const std::string_view blob = take_section(bytes);
    // The last is usually most of the file, and new pages for a copy cost more than the read did.
    entry.blobs.push_back(bytes.empty() ? std::move(file.erase(0, file.size() - blob.size()))
                                        : std::string(blob));
  }
  return entry;
}

std::optional<Label> label_in(const std::string& path) {
  try {
    return read_entry(read_file(path).value_or("")).label;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace opreg
