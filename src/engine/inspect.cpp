#include "quern/inspect.h"

#include "base/error.h"
#include "files/gguf.h"

namespace quern {

FileContents inspect(const std::filesystem::path& path) {
  const Gguf file(path);
  FileContents contents;
  for (const auto& [key, value] : file.metadata().entries()) {
    FileContents::Entry entry{.key = key, .is_array = value.is_array, .is_string = value.type == ValueType::kString};
    if (entry.is_string) {
      entry.items = std::get<MetadataValue::Strings>(value.items);
    } else if (const auto* reals = std::get_if<MetadataValue::Reals>(&value.items)) {
      for (const double real : *reals) entry.items.push_back(concat(real));
    } else {
      for (const int64_t integer : std::get<MetadataValue::Integers>(value.items)) {
        entry.items.push_back(value.type != ValueType::kBool ? std::to_string(integer)
                              : integer != 0                 ? "true"
                                                             : "false");
      }
    }
    contents.metadata.push_back(std::move(entry));
  }
  for (const Tensor& tensor : file.tensors()) {
    contents.tensors.push_back({tensor.name, std::string(tensor.format->name), tensor.shape, tensor.bytes()});
  }
  return contents;
}

}  // namespace quern
