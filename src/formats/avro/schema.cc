#include "formats/avro/schema.h"

#include <arrow/extension/uuid.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "types/names.h"

namespace towline::avro {
namespace {

using Json = nlohmann::ordered_json;
using NodePointer = std::shared_ptr<const Node>;
using arrow::TimeUnit;

constexpr int kMostDepth = 100;
constexpr int64_t kMostNodes = 1'000'000;
constexpr std::string_view kOurAttributes = "towline.";

struct Logical {
  std::string_view name;
  Wire wire;
  Type type;
};

const std::vector<Logical>& Primitives() {
  static const std::vector<Logical> primitives = {
      {"null", Wire::kNull, arrow::null()},      {"boolean", Wire::kBoolean, arrow::boolean()},
      {"int", Wire::kInt, arrow::int32()},       {"long", Wire::kLong, arrow::int64()},
      {"float", Wire::kFloat, arrow::float32()}, {"double", Wire::kDouble, arrow::float64()},
      {"bytes", Wire::kBytes, arrow::binary()},  {"string", Wire::kBytes, arrow::utf8()},
  };
  return primitives;
}

const std::vector<Logical>& LogicalTypes() {
  static const std::vector<Logical> types = {
      {"date", Wire::kInt, arrow::date32()},
      {"time-millis", Wire::kInt, arrow::time32(TimeUnit::MILLI)},
      {"time-micros", Wire::kLong, arrow::time64(TimeUnit::MICRO)},
      {"timestamp-millis", Wire::kLong, arrow::timestamp(TimeUnit::MILLI, "UTC")},
      {"timestamp-micros", Wire::kLong, arrow::timestamp(TimeUnit::MICRO, "UTC")},
      {"timestamp-nanos", Wire::kLong, arrow::timestamp(TimeUnit::NANO, "UTC")},
      {"local-timestamp-millis", Wire::kLong, arrow::timestamp(TimeUnit::MILLI)},
      {"local-timestamp-micros", Wire::kLong, arrow::timestamp(TimeUnit::MICRO)},
      {"local-timestamp-nanos", Wire::kLong, arrow::timestamp(TimeUnit::NANO)},
  };
  return types;
}

// As the specification asks, a logical type that is unknown or not valid is ignored.
void ApplyLogicalType(const Json& json, Node& node) {
  const std::string name = json.value("logicalType", "");
  const auto known = std::ranges::find(LogicalTypes(), name, &Logical::name);
  if (known != LogicalTypes().end() && known->wire == node.wire) node.type = known->type;
  if (name == "uuid" && node.wire == Wire::kFixed && node.fixed_bytes == 16) node.type = arrow::extension::uuid();
  node.uuid_text = name == "uuid" && node.type->id() == arrow::Type::STRING;
  if (name == "decimal" && node.type->id() == arrow::Type::BINARY) {
    const int precision = json.value("precision", 0);
    const int scale = json.value("scale", 0);
    if (precision >= 1 && precision <= 76 && scale >= 0 && scale <= precision)
      node.type = DecimalType(precision, scale);
  }
}

class Parser {
 public:
  Result<NodePointer> Parse(const Json& json, const std::string& space, int depth) {
    if (depth > kMostDepth) return BadData("its schema is nested more than {} deep", kMostDepth);
    if (json.is_string()) return Named(json.get<std::string>(), space);
    Node node;
    if (json.is_array()) {
      ARROW_RETURN_NOT_OK(ParseUnion(json, space, depth, node));
    } else if (!json.at("type").is_string()) {
      return Parse(json["type"], space, depth + 1);
    } else {
      ARROW_RETURN_NOT_OK(ParseObject(json, space, depth, node));
    }
    node.size = 1;
    for (const NodePointer& child : node.children) node.size += child->size;
    if (node.size > kMostNodes) return BadData("its schema has more than {} parts", kMostNodes);
    auto parsed = std::make_shared<const Node>(std::move(node));
    if (Defines(json)) named_[FullName(json, space)] = parsed;
    return parsed;
  }

 private:
  static bool Defines(const Json& json) {
    if (!json.is_object()) return false;
    const Json& type = json["type"];
    return type == "record" || type == "error" || type == "enum" || type == "fixed";
  }

  static std::string FullName(const Json& json, const std::string& space) {
    const auto name = json.at("name").get<std::string>();
    const auto given = json.find("namespace");
    const std::string own = given != json.end() && given->is_string() ? given->get<std::string>() : space;
    return name.contains('.') || own.empty() ? name : own + "." + name;
  }

  Result<NodePointer> Named(const std::string& name, const std::string& space) const {
    if (const auto known = std::ranges::find(Primitives(), name, &Logical::name); known != Primitives().end()) {
      return std::make_shared<const Node>(Node{known->wire, known->type});
    }
    auto found = named_.find(space + "." + name);
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) return BadData("its schema uses the unknown type {}", Excerpt(name));
    if (!found->second) return BadData("its type {} contains itself, so it has no fixed columns", Excerpt(name));
    return found->second;
  }

  Status ParseUnion(const Json& json, const std::string& space, int depth, Node& node) {
    node.wire = Wire::kUnion;
    arrow::FieldVector members;
    for (const Json& branch : json) {
      ARROW_ASSIGN_OR_RAISE(const NodePointer child, Parse(branch, space, depth + 1));
      node.children.push_back(child);
      if (child->wire == Wire::kNull) continue;
      members.push_back(arrow::field(fmt::format("member{}", members.size()), child->type));
      node.uuid_text = members.size() == 1 && child->uuid_text;
    }
    node.type = members.empty() ? arrow::null() : members.front()->type();
    if (members.size() > 1) node.type = arrow::struct_(members);
    return Status::OK();
  }

  Status ParseObject(const Json& json, const std::string& space, int depth, Node& node) {
    const auto kind = json["type"].get<std::string>();
    if (kind == "record" || kind == "error") return ParseRecord(json, FullName(json, space), depth, node);
    if (kind == "array" || kind == "map") {
      ARROW_ASSIGN_OR_RAISE(const NodePointer child,
                            Parse(json.at(kind == "map" ? "values" : "items"), space, depth + 1));
      node = kind == "map" ? Node{Wire::kMap, arrow::map(arrow::utf8(), child->type)}
                           : Node{Wire::kArray, arrow::list(child->type)};
      node.children = {child};
    } else if (kind == "enum") {
      node = {
          .wire = Wire::kEnum, .type = arrow::utf8(), .symbols = json.at("symbols").get<std::vector<std::string>>()};
    } else if (kind == "fixed") {
      node = {.wire = Wire::kFixed, .type = arrow::binary(), .fixed_bytes = json.at("size").get<int>()};
      if (node.fixed_bytes < 0) return BadData("its schema has a negative size");
      ApplyLogicalType(json, node);
    } else {
      ARROW_ASSIGN_OR_RAISE(const NodePointer named, Named(kind, space));
      node = *named;
      if (node.children.empty()) ApplyLogicalType(json, node);
    }
    return Status::OK();
  }

  Status ParseRecord(const Json& json, const std::string& name, int depth, Node& node) {
    named_[name] = nullptr;
    const std::string space = name.contains('.') ? name.substr(0, name.rfind('.')) : "";
    arrow::FieldVector fields;
    for (const Json& field : json.at("fields")) {
      ARROW_ASSIGN_OR_RAISE(const NodePointer child, Parse(field.at("type"), space, depth + 1));
      node.children.push_back(child);
      auto metadata = std::make_shared<arrow::KeyValueMetadata>();
      for (const auto& [key, value] : field.items()) {
        if (key.starts_with(kOurAttributes) && value.is_string()) metadata->Append(key, value.get<std::string>());
      }
      fields.push_back(arrow::field(field.at("name").get<std::string>(), child->type, true,
                                    metadata->size() > 0 ? metadata : nullptr));
    }
    node.wire = Wire::kRecord;
    node.type = arrow::struct_(fields);
    return Status::OK();
  }

  std::map<std::string, NodePointer> named_;  // Null while a record is being parsed.
};

class Describer {
 public:
  Result<Json> Record(const arrow::FieldVector& fields) {
    Json record = {{"type", "record"}, {"name", records_ == 0 ? "row" : fmt::format("record{}", records_)}};
    ++records_;
    record["fields"] = Json::array();
    for (const auto& field : fields) {
      const std::string& name = field->name();
      const auto is_letter = [](unsigned char c) { return c < 128 && (std::isalnum(c) != 0 || c == '_'); };
      if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
          !std::ranges::all_of(name, is_letter)) {
        return Failure(
            "Avro cannot hold the name {}: it takes ASCII letters, digits and _; rename the column with --map",
            Excerpt(name));
      }
      ARROW_ASSIGN_OR_RAISE(Json type, Nullable(*field->type()));
      Json described = {{"name", name}, {"type", std::move(type)}, {"default", nullptr}};
      for (int64_t i = 0; field->metadata() && i < field->metadata()->size(); ++i) {
        if (field->metadata()->key(i).starts_with(kOurAttributes))
          described[field->metadata()->key(i)] = field->metadata()->value(i);
      }
      record["fields"].push_back(std::move(described));
    }
    return record;
  }

 private:
  Result<Json> Nullable(const arrow::DataType& type) {
    if (type.id() == arrow::Type::NA) return Json("null");
    ARROW_ASSIGN_OR_RAISE(Json value, Describe(type));
    return Json::array({"null", std::move(value)});
  }

  Result<Json> Describe(const arrow::DataType& type) {
    const auto is_it = [&](const Logical& known) { return known.type->Equals(type); };
    if (const auto known = std::ranges::find_if(Primitives(), is_it); known != Primitives().end())
      return Json(known->name);
    if (const auto known = std::ranges::find_if(LogicalTypes(), is_it); known != LogicalTypes().end()) {
      return Json{{"type", known->wire == Wire::kInt ? "int" : "long"}, {"logicalType", known->name}};
    }
    if (arrow::is_decimal(type.id())) {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return Json{{"type", "bytes"},
                  {"logicalType", "decimal"},
                  {"precision", decimal.precision()},
                  {"scale", decimal.scale()}};
    }
    if (type.id() == arrow::Type::STRUCT) return Record(type.fields());
    const bool map = type.id() == arrow::Type::MAP;
    if (!map && type.id() != arrow::Type::LIST) return Failure("Avro cannot hold the type {}", TypeName(type));
    ARROW_ASSIGN_OR_RAISE(Json item, Nullable(*(map ? type.field(0)->type()->field(1) : type.field(0))->type()));
    return Json{{"type", map ? "map" : "array"}, {map ? "values" : "items", std::move(item)}};
  }

  int records_ = 0;
};

}  // namespace

Result<NodePointer> ParseSchema(std::string_view json) {
  try {
    ARROW_ASSIGN_OR_RAISE(NodePointer root, Parser().Parse(Json::parse(json), "", 0));
    if (root->wire == Wire::kRecord) return root;
    return std::make_shared<const Node>(
        Node{.wire = Wire::kRecord, .type = arrow::struct_({arrow::field("value", root->type)}), .children = {root}});
  } catch (const Json::exception& error) {
    return BadData("its schema is not valid ({})", error.what());
  }
}

Type StorableType(const Type& type) {
  switch (type->id()) {
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::UINT8:
    case arrow::Type::UINT16:
      return arrow::int32();
    case arrow::Type::UINT32:
      return arrow::int64();
    case arrow::Type::UINT64:
      return DecimalType(20, 0);
    case arrow::Type::DECIMAL64:
    case arrow::Type::DECIMAL128:
    case arrow::Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      return decimal.scale() >= 0 && decimal.scale() <= decimal.precision() ? type : arrow::utf8();
    }
    case arrow::Type::TIME64:
      return arrow::time64(TimeUnit::MICRO);
    case arrow::Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(*type);
      return arrow::timestamp(std::max(timestamp.unit(), TimeUnit::MILLI), timestamp.timezone().empty() ? "" : "UTC");
    }
    case arrow::Type::DURATION:
    case arrow::Type::INTERVAL_MONTH_DAY_NANO:
    case arrow::Type::EXTENSION:
      return arrow::utf8();
    case arrow::Type::LIST:
      return arrow::list(StorableType(type->field(0)->type()));
    case arrow::Type::MAP:
      return arrow::map(arrow::utf8(), StorableType(static_cast<const arrow::MapType&>(*type).item_type()));
    case arrow::Type::STRUCT: {
      arrow::FieldVector fields;
      for (const auto& field : type->fields()) fields.push_back(field->WithType(StorableType(field->type())));
      return arrow::struct_(fields);
    }
    default:
      return type;
  }
}

Result<std::string> SchemaJson(const arrow::Schema& storable, const arrow::Schema& original) {
  ARROW_ASSIGN_OR_RAISE(Json record, Describer().Record(storable.fields()));
  for (int i = 0; i < original.num_fields(); ++i) {
    if (IsUuid(*original.field(i)->type()))
      record["fields"][i]["type"][1] = {{"type", "string"}, {"logicalType", "uuid"}};
  }
  return record.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace towline::avro
