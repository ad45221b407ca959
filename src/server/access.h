#pragma once

#include <vector>

#include "server/http.h"

namespace quern::server {

/// Who may use the server. A web page can make a browser send requests to any address, and a name server can point a
/// page's own name at this machine, so both the Origin and the Host of a request must be known.
struct Access {
  std::vector<std::string> api_keys;  ///< none lets everyone in
  std::vector<std::string> hosts;     ///< besides localhost and the address that was reached; * for any
  std::vector<std::string> origins;   ///< besides the server's own; * for any

  /// Throws an ApiError for a foreign Host or Origin.
  void check_source(const HttpRequest& request) const;
  /// Likewise for a missing or wrong key.
  void check_key(const HttpRequest& request) const;

  /// What lets a page from an allowed origin read the response.
  Headers sharing_headers(const HttpRequest& request) const;
};

}  // namespace quern::server
