#include "server/access.h"

#include <algorithm>

#include "base/ascii.h"
#include "server/api.h"

namespace quern::server {
namespace {

bool is_listed(const std::vector<std::string>& list, const std::string& value) {
  return std::ranges::any_of(list, [&](const std::string& each) { return each == "*" || lower_case(each) == value; });
}

/// Without its port, or the brackets of an IPv6 address.
std::string host_name(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
}

/// Takes as long wherever they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) difference |= static_cast<uint8_t>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace

void Access::check_source(const HttpRequest& request) const {
  const std::string host = lower_case(request.header("host"));
  const std::string name = host_name(host);
  const bool is_own = is_listed({"localhost", "127.0.0.1", "::1", request.local_address}, name) ||
                      "::ffff:" + name == request.local_address;
  if (!is_own && !is_listed(hosts, name))
    throw ApiError(403, "this server does not answer to the host \"" + name + "\"; --allow-host adds one");
  const std::string origin = lower_case(request.header("origin"));
  if (!request.headers.contains("origin") || origin == "http://" + host || origin == "https://" + host) return;
  if (!is_listed(origins, origin))
    throw ApiError(403, "pages from " + origin + " may not use this server; --allow-origin adds one");
}

void Access::check_key(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string authorization = request.header("authorization");
  const std::string bearer = lower_case(authorization).starts_with(kScheme) ? authorization.substr(kScheme.size()) : "";
  const auto is_given = [&](const std::string& key) {
    return is_same_secret(bearer, key) || is_same_secret(request.header("x-api-key"), key);
  };
  if (!api_keys.empty() && std::ranges::none_of(api_keys, is_given))
    throw ApiError(401, "the API key is missing or wrong", "invalid_api_key");
}

Headers Access::sharing_headers(const HttpRequest& request) const {
  const std::string origin = request.header("origin");
  if (origin.empty() || !is_listed(origins, lower_case(origin))) return {};
  Headers headers{{"access-control-allow-origin", origin}, {"vary", "Origin"}};
  if (request.method == "OPTIONS") {
    headers["access-control-allow-methods"] = "GET, POST";
    headers["access-control-allow-headers"] = request.header("access-control-request-headers");
  }
  return headers;
}

}  // namespace quern::server
