find_package(GTest REQUIRED)

# Makes the test program NAME_tests from every source under tests/NAME. Further arguments are what it links.
function(quern_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_include_directories(${name}_tests PRIVATE .)
  target_link_libraries(${name}_tests PRIVATE GTest::gmock_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

quern_tests(quant quern_quant)
quern_tests(files quern_files)
quern_tests(text quern_text)
quern_tests(engine quern_engine)

add_executable(render_template drivers/render_template.cpp)
target_compile_options(render_template PRIVATE -O0)
target_link_libraries(render_template PRIVATE quern_text)
