#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace quern {

struct FileContents {
  struct Entry {
    std::string key;
    std::vector<std::string> items;  ///< as text
    bool is_array;
    bool is_string;
  };
  struct Tensor {
    std::string name;
    std::string type;
    std::vector<int64_t> shape;  ///< the row length first
    int64_t bytes;
  };

  std::vector<Entry> metadata;
  std::vector<Tensor> tensors;
};

/// What a GGUF file holds. Its family need not be supported.
FileContents inspect(const std::filesystem::path& path);

}  // namespace quern
