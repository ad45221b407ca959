# What `cmake --install` puts in place, and the Debian package.

include(CMakePackageConfigHelpers)
set(data ${CMAKE_INSTALL_DATADIR})
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Quern)

install(TARGETS quern_library EXPORT Quern INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/quern TYPE INCLUDE)
install(EXPORT Quern NAMESPACE Quern:: FILE QuernConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(QuernConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/QuernConfigVersion.cmake DESTINATION ${package_folder})

if(TARGET quern-opencl)
  install(TARGETS quern-opencl DESTINATION ${QUERN_INSTALLED_PLUGINS})
endif()
# These need a vendor's toolchain, which no package can declare.
install(DIRECTORY ${QUERN_PLUGINS}/ DESTINATION ${QUERN_INSTALLED_PLUGINS} COMPONENT vendor_plugins
        PATTERN libquern-opencl.so EXCLUDE)

if(NOT QUERN_COMMAND)
  return()
endif()
install(TARGETS quern)
install(FILES share/quern.bash DESTINATION ${data}/bash-completion/completions RENAME quern)
# Debian's zsh looks in the first under /usr, and every other in the second.
foreach(folder vendor-completions site-functions)
  install(FILES share/quern.zsh DESTINATION ${data}/zsh/${folder} RENAME _quern)
endforeach()
install(FILES share/quern.fish DESTINATION ${data}/fish/vendor_completions.d)
install(DIRECTORY docs/ DESTINATION ${data}/doc/quern)
install(FILES LICENSE DESTINATION ${data}/doc/quern RENAME copyright)
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(QUERN \"$<TARGET_FILE:quern>\")\nset(OUTPUT \"${PROJECT_BINARY_DIR}/quern.1\")")
  install(SCRIPT cmake/write_man_page.cmake)
  install(FILES ${PROJECT_BINARY_DIR}/quern.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Quern project")
set(CPACK_PACKAGE_DESCRIPTION "The command, with its server and chat page, and the C++ library.")
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} Quern Unspecified /)
# A compiler that did not come with the system has newer libraries than the system's, so the package brings those.
foreach(name libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE library
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE ${library})
    file(REAL_PATH ${library} library)
    if(NOT library MATCHES "^(/usr)?/lib")
      install(PROGRAMS ${library} DESTINATION ${QUERN_INSTALLED_PLUGINS} RENAME ${name}
              COMPONENT compiler_libraries EXCLUDE_FROM_ALL)
    endif()
  endif()
endforeach()
list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} Quern compiler_libraries /)
# With INSTALL_RPATH, CMake would pad the built command's path with empty entries, which name the current folder.
target_link_options(quern PRIVATE LINKER:-rpath,$ORIGIN/../${QUERN_INSTALLED_PLUGINS})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
include(CPack)
