#pragma once

#include "server/access.h"
#include "server/delivery.h"

namespace quern::server {

/// Finds what a request asks for, and answers every failure in its API's words.
class Routes final : public HttpHandler {
 public:
  Routes(Served served, Access access, bool has_page, Dispatcher& dispatcher, Log log);

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  HttpResponse refuse(const HttpRequest& request, int status, const std::string& cause) override;
  bool is_quick(const HttpRequest& request) override { return request.method != "POST"; }
  void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) override;

 private:
  HttpResponse refusal(const HttpRequest& request, const ApiError& error) const;
  std::optional<HttpResponse> page(const std::string& path) const;
  HttpResponse get(const HttpRequest& request) const;
  void post(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);

  Served served_;
  Access access_;
  bool has_page_;
  Dispatcher& dispatcher_;
  Log log_;
};

}  // namespace quern::server
