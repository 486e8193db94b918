#include <parquet/encoding.h>

#include <vector>

#include "formats/parquet/read/value_decoder.h"

namespace towline::parquet_format {
namespace {

template <typename Physical>
Transcoder TranscoderOf(const parquet::ColumnDescriptor& column, parquet::Encoding::type encoding, Bytes page,
                        int most_values) {
  using Value = Physical::c_type;
  auto decoder = parquet::MakeTypedDecoder<Physical>(encoding, &column);
  decoder->SetData(most_values, page.data(), static_cast<int>(page.size()));
  return [decoder = std::move(decoder), fixed_size = column.type_length(), values = std::vector<uint8_t>(),
          plain = std::vector<uint8_t>()](int count) mutable -> Result<Bytes> {
    values.resize(count * sizeof(Value));
    const std::span decoded(reinterpret_cast<Value*>(values.data()), count);
    if (decoder->Decode(decoded.data(), count) != count) return TooFewValues();
    plain.clear();
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      for (const Value& value : decoded) {
        plain.append_range(Bytes(reinterpret_cast<const uint8_t*>(&value.len), sizeof(value.len)));
        plain.append_range(Bytes(value.ptr, value.len));
      }
      return Bytes(plain);
    } else if constexpr (std::is_same_v<Value, parquet::FLBA>) {
      for (const Value& value : decoded) plain.append_range(Bytes(value.ptr, fixed_size));
      return Bytes(plain);
    } else {
      return Bytes(values);
    }
  };
}

}  // namespace

Transcoder MakeTranscoder(const parquet::ColumnDescriptor& column, parquet::Encoding::type encoding, Bytes page,
                          int most_values) {
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return TranscoderOf<parquet::BooleanType>(column, encoding, page, most_values);
    case parquet::Type::INT32:
      return TranscoderOf<parquet::Int32Type>(column, encoding, page, most_values);
    case parquet::Type::INT64:
      return TranscoderOf<parquet::Int64Type>(column, encoding, page, most_values);
    case parquet::Type::INT96:
      return TranscoderOf<parquet::Int96Type>(column, encoding, page, most_values);
    case parquet::Type::FLOAT:
      return TranscoderOf<parquet::FloatType>(column, encoding, page, most_values);
    case parquet::Type::DOUBLE:
      return TranscoderOf<parquet::DoubleType>(column, encoding, page, most_values);
    case parquet::Type::BYTE_ARRAY:
      return TranscoderOf<parquet::ByteArrayType>(column, encoding, page, most_values);
    default:
      return TranscoderOf<parquet::FLBAType>(column, encoding, page, most_values);
  }
}

}  // namespace towline::parquet_format
