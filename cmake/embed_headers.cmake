# A script that writes OUTPUT, a source with the text of each of HEADERS, whose paths are relative to FOLDER.
set(text "#include \"backend/gpu/kernel_source.h\"\n\n")
string(APPEND text "std::string_view quern::gpu::embedded_header(std::string_view path) {\n")
foreach(header ${HEADERS})
  file(READ ${FOLDER}/${header} content)
  string(APPEND text "  if (path == \"${header}\") return R\"header(${content})header\";\n")
endforeach()
string(APPEND text "  fail(\"there is no header \", path);\n}\n")
file(WRITE ${OUTPUT} "${text}")
