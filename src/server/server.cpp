#include "server/server.h"

#include <ctime>

#include "server/routes.h"

namespace quern::server {

Server::Server(Options options) : options_(std::move(options)), http_(options_.host, options_.port) {
  if (options_.queue_limit < 0) fail("the queue cannot hold ", options_.queue_limit, " requests");
  if (std::ranges::contains(options_.access.api_keys, "")) fail("an API key cannot be empty");
  if (!http_.is_on_loopback() && options_.access.api_keys.empty() && !options_.may_be_open)
    fail("other machines can reach ", options_.host, ": give --api-key KEY, or --no-api-key to let anyone in");
  options_.access.hosts.push_back(options_.host);
}

void Server::run(Session& session, const std::filesystem::path& model_path, const Log& log,
                 const std::function<bool()>& stops) {
  const Field variables = Field::parse(options_.template_variables, "--chat-template-kwargs");
  if (!variables.is_object()) fail("--chat-template-kwargs is not a JSON object");
  Served served{.model = session.model(),
                .name = options_.model_name.empty() ? model_path.filename().string() : options_.model_name,
                .path = model_path,
                .generation = options_.generation,
                .reasoning = options_.reasoning,
                .template_variables = variables.value(),
                .context = session.options().context,
                .sequences = session.options().sequences,
                .created = std::time(nullptr)};
  if (!served.reasoning && variables["enable_thinking"]) served.reasoning = variables["enable_thinking"].boolean(true);
  if (options_.chat_template || served.model.info().has_chat_template)
    served.prompter.emplace(served.model, options_.chat_template);
  // A default that is out of its range is the operator's to mend, and no client's.
  check(served.generation.sampling);

  Dispatcher dispatcher(session, options_.queue_limit);
  Routes routes(std::move(served), options_.access, options_.has_page, dispatcher, log);
  http_.start(routes);
  const std::unique_ptr<HttpServer, decltype([](HttpServer* http) { http->stop(); })> stopper(&http_);
  log("listening on " + url());
  dispatcher.run(stops);
}

}  // namespace quern::server
