#pragma once

// An HTTP/1.1 server that knows nothing of the routes. One thread does all of its input and output.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace quern::server {

using Headers = std::map<std::string, std::string>;  ///< by lower-case name

struct HttpRequest {
  std::string method;
  std::string path;  ///< without a query
  Headers headers;
  std::string local_address;  ///< that the client reached
  std::string body;

  /// Empty if there is none.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
  Headers headers;
};

/// The way back to one request's client. Any one thread at a time may use it, and nothing blocks.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void send(HttpResponse response) = 0;

  /// For server-sent events, instead of send(). While it is silent, comments keep the client from giving up.
  virtual void open_stream(Headers headers) = 0;
  virtual void write(std::string_view events) = 0;
  virtual void close_stream() = 0;

  /// Whether the client has hung up, or has stopped reading.
  virtual bool is_lost() const = 0;
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  /// Before the body is read. It may refuse the request.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request) = 0;
  /// For a request that is malformed or too large.
  virtual HttpResponse refuse(const HttpRequest& request, int status, const std::string& cause) = 0;
  /// Whether handle() is too quick to need another thread.
  virtual bool is_quick(const HttpRequest& request) = 0;
  virtual void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) = 0;
};

class HttpServer {
 public:
  static constexpr size_t kMaxBodyBytes = 32 << 20;

  /// Takes the port at once, or for 0 a free one. Fails if it cannot.
  HttpServer(const std::string& host, int port);
  ~HttpServer();  // NOLINT(bugprone-exception-escape)

  bool is_on_loopback() const;
  std::string url() const;

  /// `handler` must last until stop().
  void start(HttpHandler& handler);

  /// Gives what has been written a moment to get out, and then closes all connections.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace quern::server
