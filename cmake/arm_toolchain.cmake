# Cross-builds for 64-bit Arm on Debian. tools/build_for_arm.sh puts the libraries in ARM_ROOT, and the compiler in
# ARM_COMPILER.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER $ENV{ARM_COMPILER}/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_SYSROOT $ENV{ARM_ROOT})
# That compiler does not know Debian's folders.
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(arm_libraries ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(CMAKE_CXX_FLAGS_INIT "-idirafter ${CMAKE_SYSROOT}/usr/include/aarch64-linux-gnu -B${arm_libraries}")
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-static-libstdc++ -Wl,-rpath-link,${arm_libraries}:${CMAKE_SYSROOT}/lib/aarch64-linux-gnu")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
