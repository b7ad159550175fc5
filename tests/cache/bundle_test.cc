#include "cache/bundle.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <opreg/error.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace opreg {
namespace {

struct Item {
  std::string group;
  std::string tag;
  std::string bytes;
};

std::vector<Item> random_items(std::mt19937& random, std::size_t count) {
  std::vector<Item> items(count);
  for (std::size_t i = 0; i < count; ++i) {
    items[i] = {std::to_string(random() % count), std::to_string(i),
                std::string(random() % 40, static_cast<char>(random()))};
  }
  return items;
}

std::string bundle_of(const std::vector<Item>& items) {
  BundleWriter writer;
  for (const Item& item : items) writer.add(item.group, item.tag, item.bytes);
  return writer.bytes();
}

Bundle opened(const Descriptor& file) {
  return Bundle(fmt::format("/proc/self/fd/{}", file.get()));
}

void read_all(const std::string& bytes) {
  const Bundle bundle = opened(memory_file("bundle", bytes));
  for (const BundleItem& item : bundle.items()) bundle.read(item.extent);
}

TEST(Bundle, FindsEachItemAndNoOther) {
  std::mt19937 random(1);
  for (const std::size_t count : {0, 1, 2, 17, 1000}) {
    const std::vector<Item> items = random_items(random, count);
    const Bundle bundle = opened(memory_file("bundle", bundle_of(items)));
    EXPECT_EQ(bundle.items().size(), count);
    EXPECT_TRUE(bundle.find("absent").empty());
    for (const Item& item : items) {
      const std::vector<BundleItem> found = bundle.find(item.group);
      EXPECT_EQ(std::ssize(found), std::ranges::count(items, item.group, &Item::group));
      const auto same = std::ranges::find(found, item.tag, &BundleItem::tag);
      ASSERT_NE(same, found.end());
      EXPECT_EQ(bundle.read(same->extent), item.bytes);
    }
  }
}

TEST(Bundle, OrderAndRepeatsChangeNoByte) {
  std::mt19937 random(2);
  std::vector<Item> items = random_items(random, 50);
  const std::string first = bundle_of(items);
  items.push_back(items.front());
  std::ranges::shuffle(items, random);
  EXPECT_EQ(bundle_of(items), first);
}

TEST(Bundle, EveryChangedByteAndEveryCutIsNoticed) {
  std::mt19937 random(3);
  const std::string sound = bundle_of(random_items(random, 12));
  read_all(sound);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] = static_cast<char>(changed[at] ^ (1U << (random() % 8)));
    EXPECT_THROW(read_all(changed), Error) << at;
    EXPECT_THROW(read_all(sound.substr(0, at)), Error) << at;
  }
}

TEST(Bundle, AFileThatShrinksUnderItsReaderIsAnError) {
  const Descriptor file = memory_file("bundle", bundle_of({{"group", "tag", "bytes"}}));
  const Bundle bundle = opened(file);
  ASSERT_EQ(::ftruncate(file.get(), 50), 0);
  EXPECT_THROW(bundle.find("group"), Error);
}

}  // namespace
}  // namespace opreg
