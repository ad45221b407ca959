# The Python package, which `pip` builds through pyproject.toml. It is the install component "python".

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS src/python/native.cpp)
target_link_libraries(_native PRIVATE quern_engine)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
nanobind_add_stub(quern_python MODULE _native OUTPUT _native.pyi PYTHON_PATH $<TARGET_FILE_DIR:_native> DEPENDS _native)
add_dependencies(quern_python quern_plugins)

set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _native DESTINATION quern ${in_package})
install(FILES ${PROJECT_BINARY_DIR}/_native.pyi DESTINATION quern ${in_package})
install(DIRECTORY src/python/quern DESTINATION . ${in_package} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${QUERN_PLUGINS} DESTINATION quern ${in_package} FILES_MATCHING PATTERN libquern-*)
