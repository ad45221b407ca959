#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "text/grammar/notation.h"

namespace quern {

/// JSON texts that satisfy `schema`: those with properties in its order, few spaces, and no property that it does not
/// list, unless it says that there may be others or lists none. Fails, naming it, for a keyword that it cannot enforce.
Expression compile_schema(Grammar& grammar, const nlohmann::ordered_json& schema);

struct CompiledArguments {
  Expression members;                     ///< without the brackets around them
  std::map<std::string, unsigned> types;  ///< the JsonTypes of each listed one
};

/// The same for a call's arguments, which may come in any order. Unless it is strict, it passes over what it cannot
/// enforce.
CompiledArguments compile_arguments(Grammar& grammar, const nlohmann::ordered_json& schema, const Notation& notation,
                                    bool is_strict);

}  // namespace quern
