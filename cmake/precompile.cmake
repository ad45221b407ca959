# Parsing the same library headers for every source would take a third of the build.

# Compiles the usual standard headers and HEADERS, which LINKS provide, once for all targets in FOR.
function(quern_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS;FOR")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <format> <functional> <map>
                            <memory> <mutex> <optional> <random> <set> <span> <sstream> <thread> <unordered_map>
                            <variant> <vector> ${arg_HEADERS})
  foreach(target ${arg_FOR})
    target_precompile_headers(${target} REUSE_FROM ${name})
  endforeach()
endfunction()
