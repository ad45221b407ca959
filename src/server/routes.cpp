#include "server/routes.h"

#include "server/anthropic.h"
#include "server/information.h"
#include "server/openai.h"
#include "server/page.h"

namespace quern::server {
namespace {

const std::map<std::string, Order (*)(const Field&, const Served&)> kOrders{
    {"/chat/completions", openai::read_chat_completion},
    {"/completions", openai::read_completion},
    {"/messages", anthropic::read_message_request}};

const std::map<std::string, Value (*)(const Field&, const Served&)> kQuestions{
    {"/messages/count_tokens", anthropic::count_tokens},
    {"/tokenize", tokenize},
    {"/detokenize", detokenize},
    {"/apply-template", openai::apply_template}};

/// Clients differ on whether their base address has /v1.
std::string route_of(const HttpRequest& request) {
  return request.path.substr(request.path.starts_with("/v1/") ? 3 : 0);
}

bool takes_post(const std::string& route) { return kOrders.contains(route) || kQuestions.contains(route); }

}  // namespace

Routes::Routes(Served served, Access access, bool has_page, Dispatcher& dispatcher, Log log)
    : served_(std::move(served)),
      access_(std::move(access)),
      has_page_(has_page),
      dispatcher_(dispatcher),
      log_(std::move(log)) {}

std::optional<HttpResponse> Routes::screen(const HttpRequest& request) {
  try {
    access_.check_source(request);
    const std::string route = route_of(request);
    const bool gets = request.method == "GET" || request.method == "HEAD";
    const bool is_public = request.method == "OPTIONS" || (gets && (route == "/health" || page(request.path)));
    if (!is_public) access_.check_key(request);
    if (kOrders.contains(route) && request.method == "POST") dispatcher_.check_room(1);
    return std::nullopt;
  } catch (const ApiError& error) {
    return refusal(request, error);
  }
}

HttpResponse Routes::refuse(const HttpRequest& request, int status, const std::string& cause) {
  return refusal(request, {status, cause});
}

HttpResponse Routes::refusal(const HttpRequest& request, const ApiError& error) const {
  log_(concat("refused ", request.method, ' ', request.path.substr(0, 100), " with ", error.status, ": ",
              std::string_view(error.what()).substr(0, 500)));
  const bool is_anthropics =
      route_of(request).starts_with("/messages") || request.headers.contains("anthropic-version");
  Headers headers = access_.sharing_headers(request);
  if (error.status == 429) headers["retry-after"] = "1";
  return json_response(is_anthropics ? anthropic::describe(error) : openai::describe(error), headers, error.status);
}

void Routes::handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  try {
    if (request.method == "OPTIONS")
      return exchange->send({.status = 204, .headers = access_.sharing_headers(request)});
    if (request.method == "POST" && takes_post(route_of(request))) return post(request, exchange);
    if (takes_post(route_of(request))) throw ApiError(405, request.path + " takes only POST");
    HttpResponse response = get(request);
    if (request.method != "GET" && request.method != "HEAD") throw ApiError(405, request.path + " takes only GET");
    response.headers.merge(access_.sharing_headers(request));
    exchange->send(std::move(response));
  } catch (const std::exception&) {
    exchange->send(refusal(request, ApiError::of(std::current_exception(), 400)));
  }
}

std::optional<HttpResponse> Routes::page(const std::string& path) const {
  static const std::map<std::string, const char*> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const std::string name = path == "/" ? "index.html" : path.substr(path.starts_with('/') ? 1 : 0);
  if (!has_page_ || page_file(name).empty()) return std::nullopt;
  // Even if a model's text did become markup, it could neither run nor reach out.
  constexpr const char* kPolicy =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
      "form-action 'none'; frame-ancestors 'none'";
  return HttpResponse{200,
                      concat(types.at(name.substr(name.rfind('.'))), "; charset=utf-8"),
                      std::string(page_file(name)),
                      {{"content-security-policy", kPolicy},
                       {"x-content-type-options", "nosniff"},
                       {"referrer-policy", "same-origin"},
                       {"cache-control", "no-cache"}}};
}

HttpResponse Routes::get(const HttpRequest& request) const {
  const std::string route = route_of(request);
  if (route == "/health") return json_response({{"status", "ok"}}, {});
  if (route == "/models") return json_response(list_models(served_), {});
  // Whatever model a request names, this one answers.
  if (route.starts_with("/models/")) return json_response(describe_model(served_), {});
  if (route == "/props") return json_response(properties(served_), {});
  if (route == "/metrics") return {200, "text/plain; version=0.0.4", metrics(dispatcher_.totals())};
  if (std::optional<HttpResponse> file = page(request.path)) return std::move(*file);
  throw ApiError(404, "there is nothing at " + request.path);
}

void Routes::post(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  if (exchange->is_lost()) return;
  const Field body = Field::parse(request.body, "the request");
  if (!body.is_object()) fail("the request is not a JSON object");
  const std::string route = route_of(request);
  const Headers headers = access_.sharing_headers(request);
  if (kQuestions.contains(route)) return exchange->send(json_response(kQuestions.at(route)(body, served_), headers));
  deliver(kOrders.at(route)(body, served_), dispatcher_, exchange, headers, log_);
}

}  // namespace quern::server
