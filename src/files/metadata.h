#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace quern {

/// GGUF's value types, by their numbers in the file.
enum class ValueType : uint32_t { kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kArray, kU64, kI64, kF64 };

/// A scalar or a flat array. It keeps its stored type, because other engines insist on it.
struct MetadataValue {
  using Integers = std::vector<int64_t>;  ///< booleans too
  using Reals = std::vector<double>;
  using Strings = std::vector<std::string>;

  ValueType type;  ///< of each item
  bool is_array;
  std::variant<Integers, Reals, Strings> items;  ///< exactly one in a scalar

  static MetadataValue u32(int64_t value) { return {ValueType::kU32, false, Integers{value}}; }
  static MetadataValue f32(double value) { return {ValueType::kF32, false, Reals{value}}; }
  static MetadataValue boolean(bool value) { return {ValueType::kBool, false, Integers{value ? 1 : 0}}; }
  static MetadataValue string(std::string value) { return {ValueType::kString, false, Strings{std::move(value)}}; }
  static MetadataValue array(Integers values) { return {ValueType::kI32, true, std::move(values)}; }
  static MetadataValue array(Reals values) { return {ValueType::kF32, true, std::move(values)}; }
  static MetadataValue array(Strings values) { return {ValueType::kString, true, std::move(values)}; }
};

/// A GGUF file's keys and values. A getter fails, naming the key, if the value is of another kind, or is missing and
/// has no fallback.
class Metadata {
 public:
  using Entries = std::map<std::string, MetadataValue, std::less<>>;

  void set(const std::string& key, MetadataValue value) { entries_.insert_or_assign(key, std::move(value)); }
  bool contains(std::string_view key) const { return entries_.contains(key); }
  const Entries& entries() const { return entries_; }

  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  bool boolean(std::string_view key, bool fallback) const { return integer(key, fallback ? 1 : 0) != 0; }
  std::string string(std::string_view key, std::optional<std::string_view> fallback = {}) const;

  const MetadataValue::Integers& integers(std::string_view key) const;
  const MetadataValue::Reals& reals(std::string_view key) const;
  const MetadataValue::Strings& strings(std::string_view key) const;

 private:
  template <class Items>
  const Items& items(std::string_view key, bool is_array, const char* expected) const;

  Entries entries_;
};

}  // namespace quern
