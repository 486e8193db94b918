#include "formats/parquet/write/flat_encoder.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "formats/parquet/hybrid.h"
#include "formats/parquet/write/value_encoder.h"

namespace towline::parquet_format {
namespace {

constexpr int64_t kFullPageRows = 64 << 10;
constexpr int64_t kFullDictionaryBytes = 1 << 20;

// A dictionary is judged once it has seen this many values.
constexpr int64_t kTrialValues = 2 << 10;

// Each chunk starts with a dictionary, and goes on as PLAIN once that is full or shows that it will not pay.
class FlatEncoder final : public ColumnEncoder {
 public:
  FlatEncoder(std::unique_ptr<ValueEncoder> values, const parquet::ColumnDescriptor& column, int64_t page_bytes,
              PageFramer& framer)
      : values_(std::move(values)),
        framer_(framer),
        optional_(column.max_definition_level() > 0),
        may_use_dictionary_(column.physical_type() != parquet::Type::BOOLEAN),
        page_bytes_(page_bytes),
        page_rows_(std::min(kFullPageRows, page_bytes)),
        // Enough also for any number of leading NULLs, which are one run.
        level_room_(optional_ ? 4 + MostHybridBytes(page_rows_ + kMostStepRows, 1) : 0) {
    chunk_.use_dictionary = may_use_dictionary_;
  }

  Status Append(const Column& column) override {
    const arrow::ArrayData& data = *column->data();
    const bool has_nulls = column->null_count() > 0;
    for (int64_t done = 0; done < data.length; done += kMostStepRows) {
      Step step{.column = data, .offset = data.offset + done, .rows = std::min(kMostStepRows, data.length - done)};
      step.values = step.rows;
      if (has_nulls) FindPresent(step);
      if (page_.length() == 0) ARROW_RETURN_NOT_OK(StartPage());
      if (step.values > 0) ARROW_RETURN_NOT_OK(AddValues(step));
      AddLevels(step);
      if (chunk_.use_dictionary && DictionaryIsFull()) ARROW_RETURN_NOT_OK(StopDictionary());
      if (PageIsFull()) ARROW_RETURN_NOT_OK(EndPage());
    }
    return Status::OK();
  }

  int64_t held_bytes() const override {
    constexpr int64_t kTableBytesPerEntry = 24;
    return pages_.length() + std::max<int64_t>(page_.length() - level_room_, 0) + (2 * staged_indices()) +
           std::ssize(values_->dictionary_page()) + (kTableBytesPerEntry * values_->dictionary_entries());
  }

  Status Finish(EncodedChunks& out) override {
    if (chunk_.use_dictionary && chunk_.details.data_pages.empty() && !DictionarySavesSpace()) {
      ARROW_RETURN_NOT_OK(DropDictionary());
    }
    ARROW_RETURN_NOT_OK(EndPage());
    if (chunk_.details.data_pages.contains(parquet::Encoding::RLE_DICTIONARY)) {
      arrow::BufferBuilder dictionary;
      ARROW_RETURN_NOT_OK(framer_.AddDictionaryPage(values_->dictionary_page(), values_->dictionary_entries(),
                                                    dictionary, chunk_.details));
      ARROW_RETURN_NOT_OK(dictionary.Finish(&out.bytes.emplace_back(), /*shrink_to_fit=*/false));
    }
    expected_bytes_ = std::min(pages_.length(), int64_t{8} << 20);
    ARROW_RETURN_NOT_OK(pages_.Finish(&out.bytes.emplace_back(), /*shrink_to_fit=*/false));
    chunk_.details.statistics = values_->Finish().set_null_count(chunk_.nulls);
    out.chunks.push_back(std::move(chunk_.details));
    chunk_ = {.use_dictionary = may_use_dictionary_};
    return Status::OK();
  }

 private:
  struct Chunk {
    bool use_dictionary = false;
    int64_t nulls = 0;
    int64_t indexed_values = 0;
    int64_t indexed_plain_bytes = 0;  // What they would take as PLAIN.
    bool on_trial = true;
    int64_t trial_runs = 0;  // Runs of one value.
    ChunkDetails details;
  };

  int64_t staged_indices() const { return chunk_.use_dictionary ? values_in_page_ : 0; }

  // A dictionary of one value still gets one bit, since some readers reject none.
  int IndexWidth() const {
    return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(values_->dictionary_entries() - 1, 1)));
  }

  void FindPresent(Step& step) {
    present_.assign((step.rows + 63) / 64, 0);
    auto* bits = reinterpret_cast<uint8_t*>(present_.data());
    arrow::internal::CopyBitmap(step.column.buffers[0]->data(), step.offset, step.rows, bits, 0);
    step.present = present_;
    step.values = arrow::internal::CountSetBits(bits, 0, step.rows);
  }

  // The values come after room for the levels, so that the two end up side by side with no copy.
  Status StartPage() {
    ARROW_RETURN_NOT_OK(page_.Reserve(level_room_ + 1));
    page_.UnsafeAdvance(level_room_);
    return Status::OK();
  }

  Status AddValues(const Step& step) {
    const int64_t plain_bytes = values_->Load(step);
    if (chunk_.use_dictionary && plain_bytes > 4 * kFullDictionaryBytes) ARROW_RETURN_NOT_OK(StopDictionary());
    if (page_.length() == 0) ARROW_RETURN_NOT_OK(StartPage());
    const int64_t earlier = std::exchange(values_in_page_, values_in_page_ + step.values);
    if (!chunk_.use_dictionary) return values_->WritePlain(page_, earlier);

    if (std::ssize(indices_) < values_in_page_) indices_.resize(values_in_page_);
    const std::span<uint16_t> added = std::span(indices_).subspan(earlier, step.values);
    values_->WriteIndices(added.data());
    chunk_.indexed_values += step.values;
    chunk_.indexed_plain_bytes += plain_bytes;
    return chunk_.on_trial ? JudgeDictionary(added) : Status::OK();
  }

  // Where values are nearly all new, or repeat only side by side as sorted keys do, PLAIN compresses smaller.
  Status JudgeDictionary(std::span<const uint16_t> added) {
    const int64_t entries = values_->dictionary_entries();
    if (chunk_.indexed_values >= kTrialValues && entries * 8 < chunk_.indexed_values) {
      chunk_.on_trial = false;
      return Status::OK();
    }
    int64_t runs = 1;
    for (size_t i = 1; i < added.size(); ++i) runs += static_cast<int>(added[i] != added[i - 1]);
    chunk_.trial_runs += runs;
    if (chunk_.indexed_values < kTrialValues) return Status::OK();
    chunk_.on_trial = false;
    const bool too_few_repeats = entries * 20 > chunk_.trial_runs * 19;
    return too_few_repeats && CanDropDictionary() ? DropDictionary() : Status::OK();
  }

  // Leading NULLs wait for a first value, so that no page refers to a dictionary that stays empty.
  bool PageIsFull() const {
    if (chunk_.use_dictionary && chunk_.indexed_values == 0) return false;
    return rows_ >= page_rows_ || page_.length() - level_room_ >= page_bytes_;
  }

  bool DictionaryIsFull() const {
    return values_->dictionary_entries() >= kFullDictionaryEntries ||
           std::ssize(values_->dictionary_page()) >= kFullDictionaryBytes;
  }

  bool DictionarySavesSpace() const {
    const int64_t bytes = std::ssize(values_->dictionary_page()) + (chunk_.indexed_values * IndexWidth() / 8);
    return bytes < chunk_.indexed_plain_bytes;
  }

  // Not where one long value repeats so often that spelling it out would take much memory.
  bool CanDropDictionary() const { return chunk_.indexed_plain_bytes <= 16 * std::ssize(values_->dictionary_page()); }

  // Turns the indices of this page into PLAIN values.
  Status DropDictionary() {
    ARROW_RETURN_NOT_OK(values_->WriteEntries(std::span(indices_).first(values_in_page_), page_));
    chunk_.use_dictionary = false;
    return Status::OK();
  }

  Status StopDictionary() {
    if (!DictionarySavesSpace()) return DropDictionary();
    ARROW_RETURN_NOT_OK(EndPage());
    chunk_.use_dictionary = false;
    return Status::OK();
  }

  // The bitmap is filled in only from the page's first NULL on.
  void AddLevels(const Step& step) {
    const int64_t nulls = step.rows - step.values;
    if (nulls > 0 && levels_.empty()) levels_.assign(arrow::bit_util::BytesForBits(rows_), 0xFF);
    if (nulls > 0 || !levels_.empty()) levels_.resize(arrow::bit_util::BytesForBits(rows_ + step.rows), 0xFF);
    if (nulls > 0) {
      arrow::internal::CopyBitmap(reinterpret_cast<const uint8_t*>(step.present.data()), 0, step.rows, levels_.data(),
                                  rows_);
    }
    chunk_.nulls += nulls;
    rows_ += step.rows;
  }

  Status EndPage() {
    if (rows_ == 0) return Status::OK();
    if (chunk_.use_dictionary) {
      ARROW_RETURN_NOT_OK(page_.Reserve(1 + MostHybridBytes(values_in_page_, IndexWidth())));
      uint8_t* start = page_.mutable_data() + page_.length();
      *start = static_cast<uint8_t>(IndexWidth());
      page_.UnsafeAdvance(EncodeIndices(std::span(indices_).first(values_in_page_), IndexWidth(), start + 1) - start);
    }
    uint8_t* start = page_.mutable_data() + level_room_;
    if (optional_) {
      uint8_t* levels = page_.mutable_data();
      const int64_t size = EncodeLevels(levels_.empty() ? nullptr : levels_.data(), rows_, levels) - levels;
      start -= size;
      std::memmove(start, levels, size);
      start -= sizeof(uint32_t);
      StoreAs(start, static_cast<uint32_t>(size));
    }
    // Row groups are much alike, so this saves growing the buffer step by step.
    if (pages_.capacity() == 0) ARROW_RETURN_NOT_OK(pages_.Reserve(expected_bytes_ + (expected_bytes_ / 8) + 1));
    const auto encoding = chunk_.use_dictionary ? parquet::Encoding::RLE_DICTIONARY : parquet::Encoding::PLAIN;
    ARROW_RETURN_NOT_OK(
        framer_.AddDataPage({start, page_.data() + page_.length()}, rows_, encoding, pages_, chunk_.details));
    Recycle(page_);
    levels_.clear();
    rows_ = values_in_page_ = 0;
    return Status::OK();
  }

  const std::unique_ptr<ValueEncoder> values_;
  PageFramer& framer_;
  const bool optional_;
  const bool may_use_dictionary_;
  const int64_t page_bytes_;
  const int64_t page_rows_;
  const int64_t level_room_;

  Chunk chunk_;
  arrow::BufferBuilder pages_;  // The chunk's finished data pages.
  int64_t expected_bytes_ = 0;

  // The page in the making.
  arrow::BufferBuilder page_;
  std::vector<uint16_t> indices_;
  std::vector<uint8_t> levels_;
  int64_t rows_ = 0;
  int64_t values_in_page_ = 0;

  std::vector<uint64_t> present_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> MakeFlatEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column,
                                               int64_t page_bytes, PageFramer& framer) {
  const bool bytes = column.physical_type() == parquet::Type::BYTE_ARRAY ||
                     column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
  const int64_t direct_slots = std::min<int64_t>(page_bytes / 2, 64 << 10);
  auto values = bytes ? MakeBytesEncoder(type, column) : MakeNumberEncoder(type, column, direct_slots);
  return std::make_unique<FlatEncoder>(std::move(values), column, page_bytes, framer);
}

}  // namespace towline::parquet_format
