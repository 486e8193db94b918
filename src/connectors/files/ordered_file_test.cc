#include "connectors/files/ordered_file.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace towline::files {
namespace {

// Keeps the first byte of each buffer.
class Initials final : public Assembler {
 public:
  Status Append(const Fragment& fragment) override {
    for (const auto& buffer : fragment.bytes) text += static_cast<char>(buffer->data()[0]);
    return Status::OK();
  }
  Status Finish() override { return Status::OK(); }

  std::string text;
};

Fragment FragmentOf(char letter, size_t bytes) {
  return {.bytes = {arrow::Buffer::FromString(std::string(bytes, letter)), arrow::Buffer::FromString(".")}};
}

TEST(OrderedFile, EarlyFragmentsWaitForTheirTurnAlsoOnDisk) {
  Initials file;
  OrderedFile ordered(file, std::filesystem::temp_directory_path(), {});
  for (int piece = 0; piece < 3; ++piece) ASSERT_TRUE(ordered.BeginPiece(piece).ok());

  const Fragment large = FragmentOf('e', 40 << 20);
  for (int i = 0; i < 4; ++i) ASSERT_TRUE(ordered.Add(2, large).ok());
  EXPECT_EQ(large.bytes.front().use_count(), 3) << "two of the four are past the budget";
  ASSERT_TRUE(ordered.EndPiece(2).ok());
  ASSERT_TRUE(ordered.Add(1, FragmentOf('c', 1)).ok());
  ASSERT_TRUE(ordered.Add(0, FragmentOf('a', 1)).ok());
  EXPECT_EQ(file.text, "a.");

  ASSERT_TRUE(ordered.EndPiece(0).ok());
  ASSERT_TRUE(ordered.Add(1, FragmentOf('d', 1)).ok());
  EXPECT_EQ(file.text, "a.c.d.");
  ASSERT_TRUE(ordered.EndPiece(1).ok());
  EXPECT_EQ(file.text, "a.c.d.e.e.e.e.");
}

}  // namespace
}  // namespace towline::files
