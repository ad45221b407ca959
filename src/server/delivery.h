#pragma once

#include "server/api.h"
#include "server/dispatcher.h"
#include "server/http.h"

namespace quern::server {

/// Takes a line for the operator. Any thread may call it.
using Log = std::function<void(const std::string& line)>;

HttpResponse json_response(const Value& body, Headers headers, int status = 200);

/// Asks for an order's replies, and sends them to the client as they come. Throws, having sent nothing, if it cannot.
void deliver(Order order, Dispatcher& dispatcher, const std::shared_ptr<Exchange>& exchange, const Headers& headers,
             const Log& log);

}  // namespace quern::server
