# A project of its own. It uses an installed Quern, or with -DQUERN_GIT=URL fetches and builds one.
cmake_minimum_required(VERSION 4.4)
project(QuernExamples LANGUAGES CXX)

if(QUERN_GIT)
  include(FetchContent)
  FetchContent_Declare(Quern GIT_REPOSITORY ${QUERN_GIT} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(Quern)
elseif(NOT TARGET Quern::quern)
  find_package(Quern REQUIRED)
endif()

foreach(example chat next_token)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Quern::quern)
endforeach()
