# Writes OUTPUT, the man page, from the help of the program QUERN.

# Sets `text` to what the program prints for some arguments, safe for roff.
function(ask)
  execute_process(COMMAND ${QUERN} ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  set(text "${text}" PARENT_SCOPE)
endfunction()

ask(--version)
string(STRIP "${text}" version)
set(page ".TH QUERN 1 \"\" \"${version}\"
.SH NAME
quern \\- run language models from GGUF files
.SH SYNOPSIS
.B quern
.I COMMAND
.RI [ OPTIONS ]
")

ask(--help)
string(REGEX MATCHALL "\n  [^ ]+" commands "${text}")
foreach(command ${commands})
  string(REGEX REPLACE "[\n \\]" "" command "${command}")
  ask(${command} --help)
  string(REGEX REPLACE "\nUsage: ([^\n]*)" ".\n.PP\n.B \\1" text "${text}")
  string(REGEX REPLACE "\n([A-Z][^\n]*):\n" "\n.SS \\1\n" text "${text}")
  string(REGEX REPLACE "\n   +" "  " text "${text}")
  string(REGEX REPLACE "\n  (([^ \n]+ )*[^ \n]+)  +" "\n.TP\n.B \\1\n\\\\&" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n" text "${text}")
  string(TOUPPER ${command} title)
  string(APPEND page ".SH QUERN ${title}\n${text}")
endforeach()

file(REMOVE ${OUTPUT})  # It may be root's, from an installation.
file(WRITE ${OUTPUT} "${page}.SH SEE ALSO\nThe manual in \\fIshare/doc/quern\\fR has the details.\n")
