#include "files/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <exception>
#include <utility>
#include <vector>

#include "base/error.h"

namespace quern {
namespace {

constexpr size_t kLongestCause = 200;

constexpr std::array kPassingFailures{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
                                      CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,     CURLE_PARTIAL_FILE,
                                      CURLE_SEND_ERROR,           CURLE_RECV_ERROR,      CURLE_HTTP2,
                                      CURLE_HTTP2_STREAM};

bool is_printable(char letter) { return letter >= ' ' && letter <= '~'; }

/// The start of a server's explanation, fit for a terminal. A web page gives nothing.
std::string first_line(std::string_view text) {
  if (text.starts_with('<')) return "";
  text = text.substr(0, kLongestCause);
  return {text.begin(), std::ranges::find_if_not(text, is_printable)};
}

}  // namespace

/// One request in flight, as libcurl's callbacks see it.
struct HttpClient::Exchange {
  const HttpClient& client;
  const Receiver& receiver;
  bool started = false;
  std::string refusal;
  std::exception_ptr exception;

  long status() const {
    long status = 0;
    curl_easy_getinfo(client.curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  bool is_accepted() const { return status() == 200 || status() == 206; }

  void start() const {
    if (status() == 200) {
      curl_off_t size = -1;
      curl_easy_getinfo(client.curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
      return receiver.start(0, size);
    }
    int64_t offset = -1;
    int64_t size = -1;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): 18 digits fit, and what is missing stays -1.
    std::sscanf(client.header("Content-Range").c_str(), "bytes %18" SCNd64 "-%*[0-9]/%18" SCNd64, &offset, &size);
    receiver.start(offset, size);
  }

  /// Keeps an exception out of libcurl's frames. Returns whether there was none.
  template <class Action>
  bool guard(const Action& action) noexcept {
    try {
      if (!exception) action();
    } catch (...) {
      exception = std::current_exception();
    }
    return !exception;
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    const bool taken = exchange.guard([&] {
      if (!exchange.is_accepted()) {
        exchange.refusal.append(bytes, size);
        return;
      }
      if (!std::exchange(exchange.started, true) && exchange.receiver.start) exchange.start();
      exchange.receiver.take({bytes, size});
    });
    return taken && exchange.refusal.size() < kLongestCause ? size : 0;
  }

  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& exchange = *static_cast<Exchange*>(self);
    return !exchange.receiver.tick || exchange.guard(exchange.receiver.tick) ? 0 : 1;
  }
};

HttpClient::HttpClient(const HubSettings& settings) : curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (curl == nullptr) fail("cannot start libcurl");
  if (!std::ranges::all_of(settings.token, is_printable)) fail("the Hugging Face token has unprintable characters");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "quern");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, settings.endpoint.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, static_cast<long>(settings.stall_limit.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings.stall_limit.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Exchange::on_bytes);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Exchange::on_tick);
  if (!settings.certificates.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.certificates.c_str());
  if (settings.token.empty()) return;
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
}

HttpClient::Outcome HttpClient::get(const std::string& url, int64_t offset, const Receiver& receiver) {
  CURL* curl = curl_.get();
  Exchange exchange{*this, receiver};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_RANGE, offset == 0 ? nullptr : concat(offset, '-').c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);  // Closing a connection can tick too.
  if (exchange.exception) std::rethrow_exception(exchange.exception);

  if (result == CURLE_OK && exchange.is_accepted()) return {.succeeded = true};
  const long status = exchange.status();
  if (result != CURLE_OK && status < 400)
    return {.may_pass = std::ranges::contains(kPassingFailures, result), .cause = curl_easy_strerror(result)};
  const std::string message = header("X-Error-Message");
  return {.may_pass = status == 408 || status == 429 || status >= 500,
          .status = status,
          .cause = first_line(message.empty() ? exchange.refusal : message)};
}

std::string HttpClient::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

std::string HttpClient::escape_path(const std::filesystem::path& path) const {
  std::vector<std::string> parts;
  for (const auto& part : path) {
    const std::unique_ptr<char, void (*)(void*)> escaped(curl_easy_escape(curl_.get(), part.c_str(), 0), curl_free);
    if (escaped == nullptr) throw std::bad_alloc();
    parts.emplace_back(escaped.get());
  }
  return join(parts, "/");
}

}  // namespace quern
