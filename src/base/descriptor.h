#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <span>

#include "base/error.h"

namespace quern {

/// An open file, closed with the object.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0)
      fail_errno((flags & O_CREAT) != 0 ? "cannot write in " : "cannot open ",
                 ((flags & O_CREAT) != 0 ? std::filesystem::absolute(path).parent_path() : path).string());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int get() const { return number_; }

  /// Returns false, with errno set, unless every byte was written.
  [[nodiscard]] bool write_all(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(number_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes = bytes.subspan(written);
    }
    return true;
  }

 private:
  int number_;
};

}  // namespace quern
