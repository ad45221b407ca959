#pragma once

#include "quern/generation.h"
#include "server/access.h"

namespace quern::server {

struct Options {
  std::string host = "127.0.0.1";
  int port = 8080;
  Access access;
  bool may_be_open = false;  ///< to other machines, with no key
  bool has_page = true;
  int queue_limit = 256;
  std::string model_name;  ///< empty for the file's name
  GenerationOptions generation;
  std::optional<std::string> chat_template;
  std::string template_variables = "{}";
  std::optional<bool> reasoning;
};

class Server {
 public:
  /// Takes the port, so that a failure shows before a model is loaded. Connections wait until run().
  explicit Server(Options options);

  std::string url() const { return http_.url(); }

  /// Serves a pooled session on the calling thread, until `stops` says so. Any thread may call `log`.
  void run(Session& session, const std::filesystem::path& model_path,
           const std::function<void(const std::string& line)>& log, const std::function<bool()>& stops);

 private:
  Options options_;
  HttpServer http_;
};

}  // namespace quern::server
