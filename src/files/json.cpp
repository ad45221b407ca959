#include "files/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/mapping.h"

// Values are never copied, compared or printed: those recurse, and a document may nest to any depth.

namespace quern {

Json Json::parse(std::string_view text, const std::string& name) {
  if (text.size() > kMaxBytes) fail(name, " is larger than the limit of ", kMaxBytes >> 20, " MiB");
  auto document = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  if (document->is_discarded()) fail(name, " is not valid JSON");
  return {std::move(document), name + ':'};
}

Json Json::of_file(const std::filesystem::path& path) { return parse(Mapping::of_file(path).text(), path.filename()); }

Json Json::of_optional_file(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? of_file(path) : Json(nullptr, path.filename().string() + ':');
}

Json::operator bool() const { return is_written() && !value_->is_null(); }
bool Json::is_string() const { return is_written() && value_->is_string(); }
bool Json::is_array() const { return is_written() && value_->is_array(); }

Json Json::operator[](const std::string& key) const {
  constexpr size_t kLongestShownKey = 100;
  Json member(nullptr, place_ + (place_.ends_with(':') ? ' ' : '.') + key.substr(0, kLongestShownKey));
  if (!*this) return member;
  expect(value_->is_object(), "an object");
  if (const auto found = value_->find(key); found != value_->end()) member.value_ = {value_, &*found};
  return member;
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> keys;
  if (!*this) return keys;
  expect(value_->is_object(), "an object");
  for (auto member = value_->begin(); member != value_->end(); ++member) keys.push_back(member.key());
  return keys;
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!*this) return items;
  expect(is_array(), "an array");
  for (const auto& item : *value_)
    items.push_back({{value_, &item}, place_ + '[' + std::to_string(items.size()) + ']'});
  return items;
}

bool Json::boolean(bool fallback) const {
  if (!*this) return fallback;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

int64_t Json::integer(int64_t least, int64_t most, std::optional<int64_t> fallback) const {
  if (!*this && fallback) return *fallback;
  expect(*this && value_->is_number_integer(), "an integer");
  const auto value = value_->get<int64_t>();
  if (value < least || value > most) reject(concat("is ", value, ", but must be from ", least, " to ", most));
  return value;
}

double Json::real(double least, double most, std::optional<double> fallback) const {
  if (!*this && fallback) return *fallback;
  expect(*this && value_->is_number(), "a number");
  const auto value = value_->get<double>();
  if (value < least || value > most) reject(concat("is ", value, ", but must be from ", least, " to ", most));
  return value;
}

std::string Json::string(std::optional<std::string_view> fallback) const {
  if (!*this && fallback) return std::string(*fallback);
  expect(is_string(), "a string");
  return value_->get<std::string>();
}

void Json::reject(std::string_view problem) const { fail(place_, ' ', problem); }

void Json::expect(bool holds, std::string_view kind) const {
  if (!holds) reject(*this ? concat("is not ", kind) : "is missing");
}

}  // namespace quern
