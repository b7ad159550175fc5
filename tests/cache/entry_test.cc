// Seeded properties of the entry format and of keys.
#include "cache/entry.h"

#include <gtest/gtest.h>
#include <opreg/error.h>

#include <cstring>
#include <random>
#include <tuple>

namespace opreg {
namespace {

constexpr std::size_t checksum_at = 8;
constexpr std::size_t sections_at = checksum_at + sizeof(Digest);

class Entries : public testing::Test {
 protected:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  // Paths and settings need not be UTF-8.
  std::string bytes(std::size_t most) {
    std::string text(below(most + 1), '\0');
    for (char& c : text) c = static_cast<char>(random_());
    return text;
  }

  Entry any_entry() {
    Entry entry;
    Label& label = entry.label;
    for (auto* text : {&label.op, &label.part, &label.target, &label.builder, &label.compiler}) {
      *text = bytes(40);
    }
    for (std::size_t n = below(5); n > 0; --n) label.recipe[bytes(8)] = bytes(40);
    for (std::size_t n = below(5); n > 0; --n) {
      label.inputs.push_back({.root = below(3), .path = bytes(40)});
      if (below(2) == 0) label.inputs.back().digest = Digest{random_(), random_()};
    }
    for (std::size_t n = below(4); n > 0; --n) entry.blobs.push_back(bytes(100));
    return entry;
  }

 private:
  std::mt19937_64 random_{1};
};

auto fields_of(const Entry& entry) {
  const Label& label = entry.label;
  return std::tie(label.op, label.part, label.recipe, label.target, label.builder, label.compiler,
                  label.inputs, entry.blobs);
}

bool is_refused(std::string_view file) {
  try {
    read_entry(std::string(file));
    return false;
  } catch (const Error&) {
    return true;
  }
}

std::string with_right_checksum(std::string file) {
  const Digest checksum = Digest::of(file.substr(sections_at));
  std::memcpy(&file[checksum_at], &checksum, sizeof checksum);
  return file;
}

TEST_F(Entries, ReadBackAsTheyWereWritten) {
  for (int round = 0; round < 2000; ++round) {
    const Entry written = any_entry();
    const Entry read = read_entry(write_entry(written));
    ASSERT_TRUE(fields_of(read) == fields_of(written)) << "round " << round;
  }
}

TEST_F(Entries, AreRefusedWhenCutOrLengthened) {
  for (int round = 0; round < 10; ++round) {
    const std::string file = write_entry(any_entry());
    for (std::size_t size = 0; size < file.size(); ++size) {
      ASSERT_TRUE(is_refused(file.substr(0, size))) << size;
    }
    ASSERT_TRUE(is_refused(file + std::string(sizeof(std::uint64_t), '\0')));
  }
}

TEST_F(Entries, AreRefusedWithAnyBitFlipped) {
  for (int round = 0; round < 5; ++round) {
    const std::string file = write_entry(any_entry());
    for (std::size_t bit = 0; bit < file.size() * 8; ++bit) {
      std::string damaged = file;
      damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
      ASSERT_TRUE(is_refused(damaged)) << bit;
    }
  }
}

// As from a writer with a fault. Anything but an Error would stop a load where it should rebuild.
TEST_F(Entries, WithNonsenseUnderARightChecksumThrowOnlyErrors) {
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string file = write_entry(any_entry());
    ASSERT_EQ(with_right_checksum(file), file);
    const std::string noise = bytes(4);
    file.replace(sections_at + below(file.size() - sections_at), noise.size(), noise);
    ASSERT_NO_THROW(refused += is_refused(with_right_checksum(file))) << "round " << round;
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(Entries, HaveOneKeyOnlyWhereTheirRecipesAreEqual) {
  // Few letters, so that many recipes differ only in where one field ends and the next begins.
  const auto word = [&] {
    std::string text(below(3), '\0');
    for (char& c : text) c = std::string_view("a\n\0", 3)[below(3)];
    return text;
  };
  std::map<Digest, Recipe> seen;
  for (int round = 0; round < 50'000; ++round) {
    Recipe recipe;
    for (std::size_t n = below(3); n > 0; --n) recipe[word()] = word();
    ASSERT_EQ(seen.try_emplace(key_of(recipe), recipe).first->second, recipe);
  }
  EXPECT_GT(seen.size(), 1000U);
}

}  // namespace
}  // namespace opreg
