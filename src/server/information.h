#pragma once

// The routes that generate nothing.

#include "server/api.h"
#include "server/dispatcher.h"

namespace quern::server {

/// With the fields of OpenAI's model object, of Anthropic's and of llama-server's.
Value describe_model(const Served& served);
Value list_models(const Served& served);

// As llama-server answers.
Value properties(const Served& served);
Value tokenize(const Field& request, const Served& served);
Value detokenize(const Field& request, const Served& served);
/// In Prometheus's text format.
std::string metrics(const Dispatcher::Totals& totals);

}  // namespace quern::server
