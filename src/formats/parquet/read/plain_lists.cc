#include "formats/parquet/read/plain_lists.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

namespace towline::parquet_format {
namespace {

bool HasFixedSizeList(const arrow::DataType& type) {
  return type.id() == arrow::Type::FIXED_SIZE_LIST ||
         std::ranges::any_of(type.fields(), [](const auto& field) { return HasFixedSizeList(*field->type()); });
}

}  // namespace

Status RecordPlainLists(const parquet::FileMetaData& metadata, std::span<const Type> types) {
  if (std::ranges::none_of(types, [](const Type& type) { return HasFixedSizeList(*type); })) return Status::OK();
  constexpr const char* kKey = "ARROW:schema";
  const auto pairs = std::const_pointer_cast<arrow::KeyValueMetadata>(metadata.key_value_metadata());
  if (!pairs || !pairs->Contains(kKey)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string encoded, pairs->Get(kKey));
  ARROW_ASSIGN_OR_RAISE(std::string decoded, arrow::util::base64_decode(encoded));
  arrow::io::BufferReader bytes(arrow::Buffer::FromString(std::move(decoded)));
  arrow::ipc::DictionaryMemo dictionaries;
  ARROW_ASSIGN_OR_RAISE(const auto schema, arrow::ipc::ReadSchema(&bytes, &dictionaries));
  arrow::FieldVector fields = schema->fields();
  for (auto& field : fields) {
    if (!HasFixedSizeList(*field->type())) continue;
    ARROW_ASSIGN_OR_RAISE(const Type plain, CanonicalType(field->type()));
    field = field->WithType(PortableType(plain));
  }
  ARROW_ASSIGN_OR_RAISE(const auto serialized, arrow::ipc::SerializeSchema(arrow::Schema(std::move(fields))));
  return pairs->Set(kKey, arrow::util::base64_encode(std::string_view(*serialized)));
}

}  // namespace towline::parquet_format
