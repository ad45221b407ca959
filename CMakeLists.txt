cmake_minimum_required(VERSION 3.22)
project(Quern VERSION 0.1.0 LANGUAGES CXX)

option(QUERN_TESTS "Build the tests" OFF)
option(QUERN_GPU_ONLY "Build only the GPU back end and its checks, which need no library" OFF)
option(QUERN_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Fused multiply-adds are written out where they are meant, so that sums keep one order and one rounding.
# g++ 12 reports overlapping copies in std::string that cannot happen (its bug 105329).
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fPIC -fno-semantic-interposition
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${QUERN_WERROR}>:-Werror>)

find_package(Threads REQUIRED)

# Makes the library quern_NAME from every source under src/FOLDER. Further arguments are what it links.
function(quern_folder name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/backend/cpu/kernels/")
  add_library(quern_${name} STATIC ${sources})
  target_include_directories(quern_${name} PUBLIC src include)
  target_link_libraries(quern_${name} PUBLIC ${ARGN})
endfunction()

# Compiles the CPU kernels for one instruction set. Further arguments are its compiler flags.
function(quern_tier name)
  add_library(quern_${name} OBJECT src/backend/cpu/kernels/tier.cpp)
  target_include_directories(quern_${name} PRIVATE src)
  target_compile_definitions(quern_${name} PRIVATE QUERN_TIER=${name}
                             QUERN_TIER_HEADER="backend/cpu/kernels/simd/${name}.h")
  target_compile_options(quern_${name} PRIVATE -O2 -fno-math-errno ${ARGN})
  target_sources(quern_cpu PRIVATE $<TARGET_OBJECTS:quern_${name}>)
  set_property(GLOBAL APPEND PROPERTY QUERN_TIERS ${name})
endfunction()

# Writes OUTPUT, a source that defines FUNCTION of HEADER, which gives a file's text by its name. Further arguments are
# the files. Each is named by its path within FOLDER, or else by its last part.
function(quern_embed output header function folder)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${ARGN} ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DHEADER=${header} -DFUNCTION=${function}
                             -DFOLDER=${folder} "-DFILES=${ARGN}" -P ${script})
endfunction()

quern_folder(base base Threads::Threads)
quern_folder(quant quant quern_base)
quern_folder(ops ops quern_quant)
quern_folder(reference backend/reference quern_ops)
set_target_properties(quern_reference PROPERTIES EXCLUDE_FROM_ALL ON)
include(cmake/gpu.cmake)
include(cmake/gpu_checks.cmake)
if(QUERN_GPU_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

quern_folder(files files quern_quant CURL::libcurl nlohmann_json::nlohmann_json)
quern_folder(text text quern_files PkgConfig::PCRE2 PkgConfig::UTF8PROC)
quern_folder(model model quern_ops quern_files)
quern_folder(state state quern_ops)
quern_folder(cpu backend/cpu quern_ops)
quern_folder(split backend/split quern_ops)
quern_folder(engine engine quern_cpu quern_gpu quern_split quern_state quern_model quern_text PkgConfig::HWLOC)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Reordering before registers are allocated makes g++ spill the tiles.
  set(in_order $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns> $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  quern_tier(neon ${in_order})
  quern_tier(dotprod ${in_order} -march=armv8.2-a+dotprod)
  quern_tier(i8mm ${in_order} -march=armv8.2-a+dotprod+i8mm)
else()
  quern_tier(portable)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  quern_tier(avx2 -mavx2 -mfma -mf16c)
  quern_tier(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
endif()

find_file(MARKED marked.min.js PATHS /usr/share/javascript/marked /usr/lib/node_modules/marked REQUIRED
          DOC "The Markdown parser marked 4, for the chat page")
quern_folder(server server quern_engine Boost::headers fmt::fmt)
file(GLOB page_files CONFIGURE_DEPENDS src/server/page/*)
quern_embed(page_files.cpp server/page.h quern::server::page_file ${PROJECT_SOURCE_DIR}/src/server/page ${page_files} ${MARKED})
target_sources(quern_server PRIVATE page_files.cpp)
target_compile_definitions(quern_server PUBLIC QUERN_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(quern ${cli_sources})
target_link_libraries(quern PRIVATE quern_server CLI11::CLI11 fmt::fmt PkgConfig::EDIT)
# These spend their time in the library, and are quicker to build with less optimization.
target_compile_options(quern_server PUBLIC -O1)
# Parsing flags takes no time, and optimizing the parser takes much.
set_source_files_properties(src/cli/flags.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

include(cmake/precompile.cmake)
quern_precompile(standard_headers FOR quern_base quern_quant quern_ops quern_gpu quern_model quern_state quern_cpu quern_split)
quern_precompile(json_headers HEADERS <nlohmann/json.hpp> LINKS nlohmann_json::nlohmann_json
                 FOR quern_files quern_text quern_engine quern_server quern)

if(QUERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
