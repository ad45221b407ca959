#pragma once

#include <gmock/gmock.h>

#include "base/error.h"

/// Expects `statement` to throw an error whose message contains `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text)))
