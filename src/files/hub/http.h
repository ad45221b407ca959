#pragma once

#include <functional>
#include <memory>
#include <string>

#include "files/hub/settings.h"

namespace quern {

/// Makes GET requests over connections that it keeps open. It follows redirects, and sends the token only to the
/// scheme, host and port that a request names.
class HttpClient {
 public:
  /// Exceptions from these end the request and reach the caller of get().
  struct Receiver {
    /// Once, before the first bytes of a successful reply: where they lie in the file, and its size or -1.
    std::function<void(int64_t offset, int64_t size)> start;
    std::function<void(std::string_view bytes)> take;
    /// At least once a second, even if nothing arrives.
    std::function<void()> tick;
  };

  struct Outcome {
    bool succeeded = false;
    bool may_pass = false;  ///< whether the failure is one that trying again can cure
    long status = 0;        ///< of a refusal; 0 for a failure of the network
    std::string cause;      ///< one line, which may be empty for a refusal
  };

  explicit HttpClient(const HubSettings& settings);

  /// Asks for the bytes from `offset` on, which the server is free to ignore.
  Outcome get(const std::string& url, int64_t offset, const Receiver& receiver);

  /// A header of the last reply, or nothing.
  std::string header(const char* name) const;

  /// Percent-encodes all but the slashes.
  std::string escape_path(const std::filesystem::path& path) const;

 private:
  struct Exchange;

  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace quern
