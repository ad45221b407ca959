#include "files/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/mapping.h"

// Values are never copied, compared or printed here: those recurse, and a file may nest to any depth.

namespace quern {
namespace {

/// Fails for a document that is too deep, too wide or has too many values, before any of it is stored.
class ShapeChecker : public nlohmann::detail::json_sax_acceptor<nlohmann::ordered_json> {
 public:
  explicit ShapeChecker(const std::string& name) : name_(name) {}

  bool null() { return count(); }
  bool boolean(bool /*value*/) { return count(); }
  bool number_integer(int64_t /*value*/) { return count(); }
  bool number_unsigned(uint64_t /*value*/) { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return count(); }
  bool string(const std::string& /*value*/) { return count(); }
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(const std::string& /*key*/) {
    if (++members_.back() > kMaxOrderedMembers)
      fail(name_, " has an object of more than ", kMaxOrderedMembers, " members");
    return true;
  }

 private:
  bool count() {
    if (++values_ > kMaxOrderedValues) fail(name_, " has more than ", kMaxOrderedValues, " values");
    return true;
  }

  bool open() {
    if (members_.size() == kMaxOrderedDepth) fail(name_, " nests more than ", kMaxOrderedDepth, " levels deep");
    members_.push_back(0);
    return count();
  }

  bool close() {
    members_.pop_back();
    return true;
  }

  const std::string& name_;
  std::vector<int> members_;
  int values_ = 0;
};

}  // namespace

template <class Document>
JsonPlace<Document> JsonPlace<Document>::parse(std::string_view text, const std::string& name) {
  if (text.size() > kMaxBytes) fail(name, " is larger than the limit of ", kMaxBytes >> 20, " MiB");
  if constexpr (std::is_same_v<Document, nlohmann::ordered_json>) {
    ShapeChecker checker(name);
    Document::sax_parse(text, &checker);
  }
  auto document = std::make_shared<const Document>(Document::parse(text, nullptr, false));
  if (document->is_discarded()) fail(name, " is not valid JSON");
  return {std::move(document), name + ':'};
}

template <class Document>
JsonPlace<Document> JsonPlace<Document>::of_file(const std::filesystem::path& path) {
  return parse(Mapping::of_file(path).text(), path.filename());
}

template <class Document>
JsonPlace<Document> JsonPlace<Document>::of_optional_file(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? of_file(path) : JsonPlace(nullptr, path.filename().string() + ':');
}

template <class Document>
JsonPlace<Document>::operator bool() const {
  return is_written() && !value_->is_null();
}
template <class Document>
bool JsonPlace<Document>::is_string() const {
  return is_written() && value_->is_string();
}
template <class Document>
bool JsonPlace<Document>::is_array() const {
  return is_written() && value_->is_array();
}
template <class Document>
bool JsonPlace<Document>::is_object() const {
  return is_written() && value_->is_object();
}

template <class Document>
JsonPlace<Document> JsonPlace<Document>::operator[](const std::string& key) const {
  constexpr size_t kLongestShownKey = 100;
  JsonPlace member(nullptr, place_ + (place_.ends_with(':') ? ' ' : '.') + key.substr(0, kLongestShownKey));
  if (!*this) return member;
  expect(value_->is_object(), "an object");
  if (const auto found = value_->find(key); found != value_->end()) member.value_ = {value_, &*found};
  return member;
}

template <class Document>
std::vector<std::string> JsonPlace<Document>::keys() const {
  std::vector<std::string> keys;
  if (!*this) return keys;
  expect(value_->is_object(), "an object");
  for (auto member = value_->begin(); member != value_->end(); ++member) keys.push_back(member.key());
  return keys;
}

template <class Document>
std::vector<JsonPlace<Document>> JsonPlace<Document>::items() const {
  std::vector<JsonPlace> items;
  if (!*this) return items;
  expect(is_array(), "an array");
  for (const auto& item : *value_)
    items.push_back({{value_, &item}, place_ + '[' + std::to_string(items.size()) + ']'});
  return items;
}

template <class Document>
bool JsonPlace<Document>::boolean(bool fallback) const {
  if (!*this) return fallback;
  expect(value_->is_boolean(), "true or false");
  return value_->template get<bool>();
}

template <class Document>
int64_t JsonPlace<Document>::integer(int64_t least, int64_t most, std::optional<int64_t> fallback) const {
  if (!*this && fallback) return *fallback;
  expect(*this && value_->is_number_integer(), "an integer");
  const auto value = value_->template get<int64_t>();
  if (value < least || value > most) reject(concat("is ", value, ", but must be from ", least, " to ", most));
  return value;
}

template <class Document>
double JsonPlace<Document>::real(double least, double most, std::optional<double> fallback) const {
  if (!*this && fallback) return *fallback;
  expect(*this && value_->is_number(), "a number");
  const auto value = value_->template get<double>();
  if (value < least || value > most) reject(concat("is ", value, ", but must be from ", least, " to ", most));
  return value;
}

template <class Document>
std::string JsonPlace<Document>::string(std::optional<std::string_view> fallback) const {
  if (!*this && fallback) return std::string(*fallback);
  expect(is_string(), "a string");
  return value_->template get<std::string>();
}

template <class Document>
void JsonPlace<Document>::reject(std::string_view problem) const {
  fail(place_, ' ', problem);
}

template <class Document>
void JsonPlace<Document>::expect(bool holds, std::string_view kind) const {
  if (!holds) reject(*this ? concat("is not ", kind) : "is missing");
}

template class JsonPlace<nlohmann::json>;
template class JsonPlace<nlohmann::ordered_json>;

}  // namespace quern
