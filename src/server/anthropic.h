#pragma once

#include "server/api.h"

namespace quern::server::anthropic {

Order read_message_request(const Field& request, const Served& served);
Value count_tokens(const Field& request, const Served& served);

std::unique_ptr<Answer> message_answer(const Served& served, bool streams);

Value describe(const ApiError& error);

}  // namespace quern::server::anthropic
