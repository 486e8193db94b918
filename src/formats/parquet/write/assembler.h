#pragma once

#include <parquet/properties.h>
#include <parquet/schema.h>

#include <memory>

#include "formats/format.h"

namespace towline::parquet_format {

// What every file of one Encoding has in common.
struct FileLayout {
  std::shared_ptr<parquet::SchemaDescriptor> schema;
  std::shared_ptr<parquet::WriterProperties> properties;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata;
};

// Each Fragment is a row group, with a std::vector<ChunkDetails> as its details. `layout` outlives the result.
std::unique_ptr<Assembler> MakeAssembler(const FileLayout& layout, std::shared_ptr<arrow::io::OutputStream> out);

}  // namespace towline::parquet_format
