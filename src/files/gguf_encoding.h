#pragma once

// What the GGUF reader and writer share.

#include <bit>
#include <type_traits>

#include "base/error.h"
#include "files/metadata.h"

namespace quern {

static_assert(std::endian::native == std::endian::little, "GGUF numbers are copied as they are");

constexpr std::string_view kGgufMagic = "GGUF";
constexpr int64_t kGgufDefaultAlignment = 32;

/// The member of MetadataValue::items that holds items stored as T.
template <class T>
using ItemsOf =
    std::conditional_t<std::is_integral_v<T>, MetadataValue::Integers,
                       std::conditional_t<std::is_floating_point_v<T>, MetadataValue::Reals, MetadataValue::Strings>>;

/// Calls `visit` with a value of the C++ type in which the file stores an item of `type`.
template <class Visitor>
auto visit_stored_type(ValueType type, const Visitor& visit) {
  switch (type) {
    case ValueType::kBool:
    case ValueType::kU8: return visit(uint8_t{});
    case ValueType::kI8: return visit(int8_t{});
    case ValueType::kU16: return visit(uint16_t{});
    case ValueType::kI16: return visit(int16_t{});
    case ValueType::kU32: return visit(uint32_t{});
    case ValueType::kI32: return visit(int32_t{});
    case ValueType::kU64: return visit(uint64_t{});
    case ValueType::kI64: return visit(int64_t{});
    case ValueType::kF32: return visit(float{});
    case ValueType::kF64: return visit(double{});
    case ValueType::kString: return visit(std::string{});
    case ValueType::kArray: fail("the metadata has nested arrays, which are not supported");
  }
  fail("the metadata has a value of the unknown type ", static_cast<uint32_t>(type));
}

}  // namespace quern
