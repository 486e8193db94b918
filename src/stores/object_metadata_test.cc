#include "stores/object_metadata.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace towline {
namespace {

Attributes Restored(const ObjectMetadata& stored, bool with_permissions = true) {
  Attributes attributes;
  ApplyObjectMetadata(stored, with_permissions, attributes);
  return attributes;
}

TEST(ObjectMetadata, WritesTimesAsRcloneDoes) {
  const Attributes attributes{.modified_ns = 1'700'000'000'120'000'000};
  EXPECT_EQ(ToObjectMetadata(attributes, {}).at("mtime"), "1700000000.12");
  EXPECT_EQ(ToObjectMetadata(attributes, {.iso_time = true}).at("mtime"), "2023-11-14T22:13:20.12Z");
  for (const int64_t ns : {int64_t{0}, int64_t{-1}, int64_t{-1'500'000'000}, int64_t{10'000'000'000}, INT64_MAX}) {
    for (const bool iso : {false, true}) {
      EXPECT_EQ(Restored(ToObjectMetadata({.modified_ns = ns}, {.iso_time = iso})).modified_ns, ns);
    }
  }
}

TEST(ObjectMetadata, AnyNameAndValueSurvives) {
  const Attributes attributes{.modified_ns = 5,
                              .metadata = {{"a-b", " padded "},
                                           {"1st", "two\r\nlines"},
                                           {"é é", "naïve"},
                                           {"mtime", "noon"},
                                           {"empty", ""},
                                           {"towline_x", "=?UTF-8?B?eA==?="}},
                              .permissions = Attributes::Permissions{0640, "ann", "7", "user:1000:r--,mask::r--"}};
  for (const bool identifiers : {false, true}) {
    const ObjectMetadata stored = ToObjectMetadata(attributes, {.identifier_names = identifiers});
    for (const auto& [name, value] : stored) {
      EXPECT_EQ(name.find_first_not_of(std::string("abcdefghijklmnopqrstuvwxyz0123456789_") + (identifiers ? "" : "-")),
                std::string::npos);
      EXPECT_TRUE(std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }));
    }
    const Attributes restored = Restored(stored);
    EXPECT_EQ(restored.metadata, attributes.metadata);
    EXPECT_EQ(restored.modified_ns, 5);
    EXPECT_EQ(restored.permissions->mode, 0640);
    EXPECT_EQ(restored.permissions->acl, attributes.permissions->acl);
  }
}

TEST(ObjectMetadata, ReadsWhatOthersWrite) {
  const ObjectMetadata stored = {{"Mode", "100644"}, {"city", "=?UTF-8?Q?Z=C3=BCrich_?= =?utf-8?B?V2VzdA==?="}};
  EXPECT_EQ(Restored(stored).permissions->mode, 0644);
  EXPECT_EQ(Restored(stored).metadata.at("city"), "Zürich West");
  EXPECT_EQ(Restored(stored, /*with_permissions=*/false).metadata.at("mode"), "100644");
}

}  // namespace
}  // namespace towline
