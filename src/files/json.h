#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace quern {

/// A place in a JSON document of the hub or of a model's folder. It may be empty: missing, or null. A getter fails,
/// naming the document and the place, if the value is of another kind, or is empty and has no fallback.
class Json {
 public:
  static constexpr size_t kMaxBytes = 64 << 20;

  static Json parse(std::string_view text, const std::string& name);
  static Json of_file(const std::filesystem::path& path);
  /// Empty if there is no such file.
  static Json of_optional_file(const std::filesystem::path& path);

  explicit operator bool() const;
  /// Whether the place exists, be it null.
  bool is_written() const { return value_ != nullptr; }
  bool is_string() const;
  bool is_array() const;

  /// An empty place has only empty members, and no items.
  Json operator[](const std::string& key) const;
  std::vector<std::string> keys() const;
  std::vector<Json> items() const;

  /// This place, or `other` if only that one holds something.
  Json or_else(const Json& other) const { return *this || !other ? *this : other; }

  bool boolean(bool fallback) const;
  int64_t integer(int64_t least, int64_t most, std::optional<int64_t> fallback = {}) const;
  double real(double least, double most, std::optional<double> fallback = {}) const;
  std::string string(std::optional<std::string_view> fallback = {}) const;

  /// Fails with the place's name followed by `problem`.
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string place)
      : value_(std::move(value)), place_(std::move(place)) {}

  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const nlohmann::json> value_;  ///< keeps the whole document alive
  std::string place_;
};

}  // namespace quern
