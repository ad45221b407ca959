#include "files/metadata.h"

#include "base/error.h"

namespace quern {

template <class Items>
const Items& Metadata::items(std::string_view key, bool is_array, const char* expected) const {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) fail("the model's metadata lacks ", key);
  const auto* found = std::get_if<Items>(&entry->second.items);
  if (found == nullptr || entry->second.is_array != is_array) fail("the model's ", key, " is not ", expected);
  return *found;
}

int64_t Metadata::integer(std::string_view key, std::optional<int64_t> fallback) const {
  if (fallback && !contains(key)) return *fallback;
  return items<MetadataValue::Integers>(key, false, "an integer").front();
}

double Metadata::real(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !contains(key)) return *fallback;
  return items<MetadataValue::Reals>(key, false, "a floating-point number").front();
}

std::string Metadata::string(std::string_view key, std::optional<std::string_view> fallback) const {
  if (fallback && !contains(key)) return std::string(*fallback);
  return items<MetadataValue::Strings>(key, false, "a string").front();
}

const MetadataValue::Integers& Metadata::integers(std::string_view key) const {
  return items<MetadataValue::Integers>(key, true, "an array of integers");
}

const MetadataValue::Reals& Metadata::reals(std::string_view key) const {
  return items<MetadataValue::Reals>(key, true, "an array of floating-point numbers");
}

const MetadataValue::Strings& Metadata::strings(std::string_view key) const {
  return items<MetadataValue::Strings>(key, true, "an array of strings");
}

}  // namespace quern
